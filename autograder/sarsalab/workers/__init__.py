"""Process isolation: workers run student code within limits and return observations as JSON.

In the grader process, a `Launcher` starts a worker and returns a `WorkerClient`, which sends
requests while a `Watchdog` enforces the limits. In the worker process, `server` runs the probes.
`protocol` defines the messages between the two.
"""
