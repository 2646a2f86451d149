// Makes sudoku puzzles by removing clues from a full grid for as long as the solution stays unique,
// then solves each one again. The solver backtracks on the cell with the fewest candidates.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { SIDE = 9, CELLS = SIDE * SIDE, ALL_DIGITS = 0x3fe, PUZZLES = 6 };

// Bit d of a mask is set when digit d is in that row, column or box. An empty cell holds zero.
typedef struct {
    int cells[CELLS];
    unsigned rows[SIDE], columns[SIDE], boxes[SIDE];
} Grid;

static uint32_t guesses;

static uint32_t next_random(void) {
    static uint64_t state = 12;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

static int box_of(int cell) {
    return cell / 27 * 3 + cell % SIDE / 3;
}

static unsigned candidates(const Grid *grid, int cell) {
    return ALL_DIGITS &
           ~(grid->rows[cell / SIDE] | grid->columns[cell % SIDE] | grid->boxes[box_of(cell)]);
}

// Writes the digit into an empty cell, or takes it out of the cell that holds it.
static void toggle(Grid *grid, int cell, int digit) {
    grid->cells[cell] ^= digit;
    grid->rows[cell / SIDE] ^= 1U << digit;
    grid->columns[cell % SIDE] ^= 1U << digit;
    grid->boxes[box_of(cell)] ^= 1U << digit;
}

// Returns the empty cell with the fewest candidates, or -1 if the grid is full.
static int tightest_cell(const Grid *grid) {
    int best = -1, fewest = SIDE + 1;
    for (int cell = 0; cell < CELLS && fewest > 1; cell++) {
        if (grid->cells[cell] == 0) {
            int count = __builtin_popcount(candidates(grid, cell));
            if (count < fewest) {
                fewest = count;
                best = cell;
            }
        }
    }
    return best;
}

// Counts solutions up to the limit and stores the last one. Leaves the grid as it found it.
static int solve(Grid *grid, int limit, Grid *solution) {
    int cell = tightest_cell(grid);
    if (cell < 0) {
        *solution = *grid;
        return 1;
    }
    int found = 0;
    for (unsigned left = candidates(grid, cell); left != 0 && found < limit; left &= left - 1) {
        int digit = __builtin_ctz(left);
        guesses++;
        toggle(grid, cell, digit);
        found += solve(grid, limit - found, solution);
        toggle(grid, cell, digit);
    }
    return found;
}

static void permutation(int *items, int count) {
    for (int i = 0; i < count; i++) {
        uint32_t other = next_random() % (uint32_t)(i + 1);
        items[i] = i;
        items[i] = items[other];
        items[other] = i;
    }
}

// Returns the number of clues left in the grid.
static int remove_clues(Grid *grid) {
    int order[CELLS], clues = CELLS;
    permutation(order, CELLS);
    for (int i = 0; i < CELLS; i++) {
        int digit = grid->cells[order[i]];
        Grid unused;
        toggle(grid, order[i], digit);
        if (solve(grid, 2, &unused) == 1) {
            clues--;
        } else {
            toggle(grid, order[i], digit);
        }
    }
    return clues;
}

// Any choice of top row can be completed.
static bool fill(Grid *full) {
    Grid start = {0};
    int digits[SIDE];
    permutation(digits, SIDE);
    for (int cell = 0; cell < SIDE; cell++) {
        toggle(&start, cell, digits[cell] + 1);
    }
    return solve(&start, 1, full) == 1;
}

int main(void) {
    for (int i = 0; i < PUZZLES; i++) {
        Grid full, solved;
        if (!fill(&full)) {
            fputs("sudoku: cannot fill the grid\n", stderr);
            return 1;
        }
        Grid puzzle = full;
        int clues = remove_clues(&puzzle);
        if (solve(&puzzle, 2, &solved) != 1 ||
            memcmp(solved.cells, full.cells, sizeof full.cells) != 0) {
            fputs("sudoku: the puzzle does not lead back to its grid\n", stderr);
            return 1;
        }
        for (int cell = 0; cell < CELLS; cell++) {
            putchar(puzzle.cells[cell] ? '0' + puzzle.cells[cell] : '.');
        }
        printf(" %d clues\n", clues);
    }
    printf("guesses: %u\n", guesses);
    return 0;
}
