# The Python package's extension module. pip turns it on; see pyproject.toml.
option(OPTFLEET_PYTHON "Build the Python extension module" OFF)
if(NOT OPTFLEET_PYTHON)
    return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
file(GLOB binding_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/binding/*.c)
Python_add_library(_core MODULE WITH_SOABI ${binding_sources})
target_link_libraries(_core PRIVATE part_client)
install(TARGETS _core DESTINATION . COMPONENT python)
