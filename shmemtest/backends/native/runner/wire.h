/* The program format (wire.py) and the control block (mailbox.py). C, C++ and device code. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "wire_constants.h"

#if defined(__CUDACC__) || defined(__HIPCC__)
#define WIRE_FUNCTION static inline __host__ __device__
#else
#define WIRE_FUNCTION static inline
#endif

#define MAX_OPERANDS 12

struct tile {
    int64_t rank;
    int64_t extent[MAX_DIMENSIONS], start[MAX_DIMENSIONS];
    int64_t dest_stride[MAX_DIMENSIONS], source_stride[MAX_DIMENSIONS];
    int64_t staging_rows, staging_columns, ping_pong; /* zero: the library's own choice */
};

struct program {
    int64_t phase_count, lane_count, step_count, operand_count;
    const struct phase *phases;
    const struct lane *lanes;
    const struct step *steps;
    const struct operand *operands;
    char *spaces[SPACE_COUNT];
};

struct control {
    volatile int64_t progress, phase;
    int64_t reached, rank, ranks, pe, pes, threads, program;
    int64_t offset[SPACE_COUNT], capacity[SPACE_COUNT], used[SPACE_COUNT];
    unsigned char unique_id[256];
    char text[1024];
    volatile int64_t position[MAX_GROUPS];
};

WIRE_FUNCTION int64_t load_integer(const void *address, int64_t width)
{
    switch (width) {
    case 1: return *(const volatile uint8_t *)address;
    case 2: return *(const volatile uint16_t *)address;
    case 4: return *(const volatile uint32_t *)address;
    case -1: return *(const volatile int8_t *)address;
    case -2: return *(const volatile int16_t *)address;
    case -4: return *(const volatile int32_t *)address;
    default: return *(const volatile int64_t *)address;
    }
}

WIRE_FUNCTION void store_integer(void *address, int64_t width, int64_t value)
{
    switch (width) {
    case 1: *(volatile int8_t *)address = (int8_t)value; break;
    case 2: *(volatile int16_t *)address = (int16_t)value; break;
    case 4: *(volatile int32_t *)address = (int32_t)value; break;
    default: *(volatile int64_t *)address = value;
    }
}

WIRE_FUNCTION int64_t resolve(const struct operand *operand, char *const *spaces)
{
    int64_t value = operand->value;
    if (operand->space >= 0)
        value += (int64_t)spaces[operand->space];
    if (operand->pointer >= 0)
        value += load_integer(spaces[SPACE_CELLS] + operand->pointer, 8);
    if (operand->indexer >= 0)
        value += load_integer(spaces[SPACE_CELLS] + operand->indexer, 8) * operand->scale;
    return operand->load ? load_integer((const void *)value, operand->load) : value;
}

WIRE_FUNCTION void resolve_all(const struct step *step, const struct operand *operands,
                               char *const *spaces, int64_t *values)
{
    for (int i = 0; i < step->operands; i++)
        values[i] = resolve(&operands[step->first_operand + i], spaces);
}

WIRE_FUNCTION int holds(int64_t a, int64_t cmp, int64_t b)
{
    switch (cmp) {
    case CMP_EQ: return a == b;
    case CMP_NE: return a != b;
    case CMP_GT: return a > b;
    case CMP_GE: return a >= b;
    case CMP_LT: return a < b;
    default: return a <= b;
    }
}

WIRE_FUNCTION int64_t calculate(int64_t a, int64_t op, int64_t b)
{
    switch (op) {
    case CALC_ADD: return (int64_t)((uint64_t)a + (uint64_t)b);
    case CALC_SUB: return (int64_t)((uint64_t)a - (uint64_t)b);
    case CALC_MUL: return (int64_t)((uint64_t)a * (uint64_t)b);
    case CALC_MOD: return b == 0 ? a : b == -1 ? 0 : a % b; /* those two would trap */
    default: return a & b;
    }
}

enum { REFUSED = FINISHED - 1, UNKNOWN = FINISHED - 2 };

/* Does the steps that need only their operands `a`, and returns the next position. */
WIRE_FUNCTION int64_t steer(const struct step *step, int64_t at, const int64_t *a)
{
    switch (step->op) {
    case OP_CALC: store_integer((void *)a[0], a[1], calculate(a[2], a[3], a[4])); return at + 1;
    case OP_REQUIRE: return holds(a[0], a[1], a[2]) ? at + 1 : REFUSED;
    case OP_DEAL: /* where one thread stands for its whole group, it takes every round */
    case OP_REPEAT: *(int64_t *)a[0] = 0; return a[1] <= 0 ? step->jump : at + 1;
    case OP_NEXT: return ++*(int64_t *)a[0] < a[1] ? step->jump : at + 1;
    case OP_BRANCH: return holds(a[0], a[1], a[2]) ? step->jump : at + 1;
    case OP_COPY: case OP_COMBINE: case OP_DELAY: case OP_SYNC: return at + 1;
    default: return step->op >= FIRST_ROUTINE ? at + 1 : UNKNOWN;
    }
}

/* Operands below this name a predefined team or context; others address a handle. */
#define FIRST_HANDLE_ADDRESS 16

WIRE_FUNCTION void set_handle_kind(int64_t handle, int64_t kind)
{
    ((int64_t *)handle)[HANDLE_WORDS - 1] = kind;
}
