warpstring_test(scheduler_test
  SOURCES batcher_test.cc cuda_backend_test.cc fairness_test.cc hang_watch_test.cc
          inbox_test.cc router_test.cc scheduler_test.cc state_test.cc threads_test.cc
  LIBRARIES warpstring_backend warpstring_scheduler)
