add_library(warpstring_scheduler STATIC
  active_job.cc batch.cc batcher.cc clock.cc crew.cc planner.cc router.cc scheduler.cc)
target_link_libraries(warpstring_scheduler PUBLIC
  warpstring_cpu_backend absl::flat_hash_map absl::hash absl::time Threads::Threads)
