# The stock values make each dispatch wait 50 ms, and each retry a second.
history.transferProcessorMaxPollRPS:
  - value: 1000
history.timerProcessorMaxTimeShift:
  - value: 50ms
system.enableActivityEagerExecution:
  - value: true
matching.enableFairness:
  - value: true
