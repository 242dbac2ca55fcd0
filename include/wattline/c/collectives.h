// A process's part in the collectives of a job of many ranks, as its runtime reports it.
#ifndef WATTLINE_C_COLLECTIVES_H
#define WATTLINE_C_COLLECTIVES_H

#include "wattline/c/spans.h"

WATTLINE_BEGIN

// Some of a job's ranks. It is good at every level, for the life of the process.
typedef struct wattline_group {
  uint32_t id;
} wattline_group;

// Says that this process, and not a fork of it, is one of a group's `size` members. `name` is the
// same on all of them and on no other group. A null one stands for the whole job, and gives the
// null handle. `own_rank` and the `size` numbers at `ranks` are ranks in the whole job; they are -1
// and null if unknown. A later declaration of a name replaces the earlier. `group` may be null.
WATTLINE_API wattline_status wattline_group_declare(const char* name, uint32_t size,
                                                    int64_t own_rank, const uint32_t* ranks,
                                                    wattline_group* group)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

// One that has been entered. It is null if nothing is being measured, and ending that does nothing.
typedef struct wattline_collective {
  uint64_t id;
} wattline_collective;

// Call it before the collective's kernel is launched, on the thread that launches it. `group` is
// null if unknown. `operation` is named as in PyTorch: "all_reduce", "barrier", "send". `sequence`
// counts the group's collectives from 1, at every level, and is the same on all members. It is 0 if
// unknown, and for a send or a receive.
WATTLINE_API wattline_collective wattline_collective_enter(wattline_group group,
                                                           wattline_name operation,
                                                           uint32_t sequence)
    WATTLINE_OR(wattline_collective none = {0}; return none);

typedef int32_t wattline_collective_outcome;
enum {
  WATTLINE_COLLECTIVE_ENQUEUED = 1,   // The call has returned, and a kernel does the rest.
  WATTLINE_COLLECTIVE_COMPLETED = 2,  // It was done on the host.
  WATTLINE_COLLECTIVE_FAILED = 3,
};

// Once for each, from any thread. It is recorded even if the level has gone off meanwhile.
WATTLINE_API void wattline_collective_end(wattline_collective collective,
                                          wattline_collective_outcome outcome) WATTLINE_OR(return);

// Notes in the summary that this process reports no collectives from now on, and why.
WATTLINE_API wattline_status wattline_collectives_stopped(const char* reason)
    WATTLINE_OR(return WATTLINE_COMPILED_OUT);

WATTLINE_END

#endif
