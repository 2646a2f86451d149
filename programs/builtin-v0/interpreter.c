// Compiles a small postfix language to bytecode and runs it on a stack machine. Each script's
// result is checked against the same function written in C.
//
// A script is a sequence of numbers, operators and variables: "x" pushes x and ":x" pops into it.
// "(...)" runs if the popped value is not zero, and "[test ? body]" is a while loop. The argument
// arrives in n, and the result is whatever ends up on top of the stack.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CODE = 256, MAX_STACK = 32, VARIABLES = 26, RUNS = 40 };

// The binary operators come first, in the order of their symbols.
typedef enum {
    ADD,
    SUB,
    MUL,
    DIV,
    MOD,
    LESS,
    EQUAL,
    PUSH,
    LOAD,
    STORE,
    JUMP,
    JUMP_ZERO,
    HALT
} Opcode;

static const char symbols[] = "+-*/%<=";

typedef struct {
    Opcode opcode;
    uint32_t operand;
} Instruction;

typedef struct {
    Instruction code[MAX_CODE];
    uint32_t length;
} Program;

typedef struct {
    uint32_t stack[MAX_STACK];
    uint32_t variables[VARIABLES];
    uint32_t depth;
    uint32_t steps;
} Machine;

static uint32_t next_random(void) {
    static uint64_t state = 5;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

static _Noreturn void fail(const char *message) {
    fprintf(stderr, "interpreter: %s\n", message);
    exit(1);
}

static uint32_t emit(Program *program, Opcode opcode, uint32_t operand) {
    if (program->length == MAX_CODE) {
        fail("script too long");
    }
    program->code[program->length] = (Instruction){opcode, operand};
    return program->length++;
}

static uint32_t variable_index(char name) {
    if (name < 'a' || name > 'z') {
        fail("expected a variable");
    }
    return (uint32_t)(name - 'a');
}

// Compiles up to the terminator and returns the text after it.
static const char *compile(Program *program, const char *at, char terminator) {
    for (char c = *at++; c != terminator; c = *at++) {
        const char *symbol = strchr(symbols, c);
        if (c == '\0') {
            fail("unclosed block");
        } else if (symbol) {
            emit(program, (Opcode)(symbol - symbols), 0);
        } else if (c >= '0' && c <= '9') {
            uint32_t value = (uint32_t)(c - '0');
            while (*at >= '0' && *at <= '9') {
                value = value * 10 + (uint32_t)(*at++ - '0');
            }
            emit(program, PUSH, value);
        } else if (c == ':') {
            emit(program, STORE, variable_index(*at++));
        } else if (c == '(') {
            uint32_t branch = emit(program, JUMP_ZERO, 0);
            at = compile(program, at, ')');
            program->code[branch].operand = program->length;
        } else if (c == '[') {
            uint32_t top = program->length;
            at = compile(program, at, '?');
            uint32_t branch = emit(program, JUMP_ZERO, 0);
            at = compile(program, at, ']');
            emit(program, JUMP, top);
            program->code[branch].operand = program->length;
        } else if (c != ' ') {
            emit(program, LOAD, variable_index(c));
        }
    }
    return at;
}

static void push(Machine *machine, uint32_t value) {
    if (machine->depth == MAX_STACK) {
        fail("stack overflow");
    }
    machine->stack[machine->depth++] = value;
}

static uint32_t pop(Machine *machine) {
    if (machine->depth == 0) {
        fail("stack underflow");
    }
    return machine->stack[--machine->depth];
}

static uint32_t apply(Opcode opcode, uint32_t left, uint32_t right) {
    switch (opcode) {
    case ADD:
        return left + right;
    case SUB:
        return left - right;
    case MUL:
        return left * right;
    case DIV:
    case MOD:
        if (right == 0) {
            fail("division by zero");
        }
        return opcode == DIV ? left / right : left % right;
    case LESS:
        return left < right;
    case EQUAL:
        return left == right;
    default:
        fail("bad opcode");
    }
}

static uint32_t execute(Machine *machine, const Program *program) {
    for (uint32_t pc = 0;; machine->steps++) {
        Instruction next = program->code[pc++];
        switch (next.opcode) {
        case PUSH:
            push(machine, next.operand);
            break;
        case LOAD:
            push(machine, machine->variables[next.operand]);
            break;
        case STORE:
            machine->variables[next.operand] = pop(machine);
            break;
        case JUMP:
            pc = next.operand;
            break;
        case JUMP_ZERO:
            if (pop(machine) == 0) {
                pc = next.operand;
            }
            break;
        case HALT:
            return pop(machine);
        default: {
            uint32_t right = pop(machine);
            uint32_t left = pop(machine);
            push(machine, apply(next.opcode, left, right));
        }
        }
    }
}

static uint32_t count_primes(uint32_t limit) {
    uint32_t count = 0;
    for (uint32_t n = 2; n < limit; n++) {
        bool prime = true;
        for (uint32_t d = 2; prime && d * d <= n; d++) {
            prime = n % d != 0;
        }
        count += prime;
    }
    return count;
}

static uint32_t sum_gcds(uint32_t n) {
    uint32_t sum = 0;
    for (uint32_t i = 0; i < n; i++) {
        uint32_t a = n;
        for (uint32_t b = i; b != 0;) {
            uint32_t rest = a % b;
            a = b;
            b = rest;
        }
        sum += a;
    }
    return sum;
}

static uint32_t collatz_steps(uint32_t n) {
    uint32_t steps = 0;
    for (; n > 1; steps++) {
        n = n % 2 ? 3 * n + 1 : n / 2;
    }
    return steps;
}

static const struct {
    const char *name;
    uint32_t (*reference)(uint32_t);
    const char *source;
} scripts[] = {
    {"primes", count_primes,
     "2:i [i n< ? 1:p 2:d [d d* i 1+< p* ? i d% 0=(0:p) d 1+:d] c p+:c i 1+:i] c"},
    {"gcds", sum_gcds, "[i n< ? n:a i:b [b ? a b% b:a :b] s a+:s i 1+:i] s"},
    {"collatz", collatz_steps, "[1 n< ? n 2%:o o(n 3* 1+:n) o 0=(n 2/:n) s 1+:s] s"},
};

int main(void) {
    for (size_t i = 0; i < sizeof scripts / sizeof *scripts; i++) {
        Program program = {.length = 0};
        compile(&program, scripts[i].source, '\0');
        emit(&program, HALT, 0);
        uint32_t total = 0, steps = 0;
        for (int run = 0; run < RUNS; run++) {
            uint32_t argument = 300 + next_random() % 600;
            Machine machine = {.variables['n' - 'a'] = argument};
            uint32_t result = execute(&machine, &program);
            if (result != scripts[i].reference(argument)) {
                fail("wrong result");
            }
            total += result;
            steps += machine.steps;
        }
        printf("%s: total %u in %u steps\n", scripts[i].name, total, steps);
    }
    return 0;
}
