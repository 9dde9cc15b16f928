# An illustrative scenario. E1 and E2 are real: measure.py took them, and ../README.md gives the set-up.
id: job-queue
question: Should our job queue stay on SQLite, or move to PostgreSQL or Redis?
context: >-
  Illustrative scenario: two engineers run a service on one host, with 8 workers.
  The peak is 200 jobs a second, and doubles each year.
options:
  - {id: sqlite, description: Keep the SQLite queue. It needs no server but serves only one host., status_quo: true}
  - {id: postgres, description: Move jobs and data to PostgreSQL. It takes three weeks.}
  - {id: redis, description: Move only the jobs to Redis. It takes one week.}
evidence:
  - id: E1
    label: measured
    text: On a 2-core virtual machine, 8 workers drained 1,740 empty jobs a second from SQLite. None was lost.
  - id: E2
    label: measured
    text: In that full-speed test, one worker waited 1.2 seconds for the write lock.
  - id: E3
    label: contract
    text: An accepted job must never be lost, and must start within 2 seconds.
  - id: E4
    label: inferred
    text: A second host may be needed next year. Redis cannot save a job and its data in one transaction.
