// The settings of jemalloc, which takes the place of glibc's malloc in a program that links this.
// glibc lets each thread keep up to 64 MiB that it has freed, for good, which adds up to gigabytes.
// With less than that it faults in the megabytes of each request anew, at a fifth of gRPC's rate.

#include <jemalloc/jemalloc.h>

const char* malloc_conf =
    // Freed pages go back to the kernel over ten seconds, also those of idle threads.
    "background_thread:true,dirty_decay_ms:10000,"
    // Each arena keeps its own peak meanwhile. With the default of four a core, a flood on 16 cores
    // takes twice the memory, and gRPC is no faster.
    "narenas:8,"
    // A free run of 64 MiB or more goes back at once.
    "oversize_threshold:67108864,"
    // The slices that a request arrived in merge as they are freed. By default the next request's
    // may not split so long a run, and fault in new pages, which halves the rate at 16 MB.
    "lg_extent_max_active_fit:20";
