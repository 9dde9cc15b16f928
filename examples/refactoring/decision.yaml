# council run examples/refactoring/decision.yaml --preset complexity-refactoring
id: find-clashes
question: Is find_clashes() worth refactoring, and if so, how far?
context: >-
  Illustrative scenario: a room-booking service has two callers of find_clashes(). The scheduler calls it
  50,000 times a request, on about 4 bookings each time. The calendar import calls it once for each of 40 rooms,
  on up to 5,000 bookings, and shows the user the first clash. clashes.py is today's code, and sweep.py a
  proposed rewrite. The callers and their loads are premises. The timings and the comparison of results are real.
options:
  - {id: keep, description: Keep the all-pairs loop., status_quo: true}
  - {id: sweep, description: Replace it with the sweep for both callers.}
  - {id: by-size, description: Keep one public function that uses the loop below 16 bookings and the sweep from 16 up.}
  - {id: import-only, description: Add the sweep as a second function that only the import calls.}
sources: [clashes.py, sweep.py]
evidence:
  - id: derivation
    label: formal
    text: >-
      Let n be the number of bookings and k the number of clashes, with comparisons at unit cost.
      The loop's inner body runs 0 + 1 + ... + (n - 1) = n(n - 1)/2 times on every input, so it takes Theta(n^2) time.
      The sweep sorts once, pushes each booking once and pops it at most once, which is O(n log n). Each pass of its
      inner loop emits one pair, so in all it takes O(n log n + k) time. If all bookings overlap, k = n(n - 1)/2 and both
      are quadratic. Besides the result, the loop needs O(1) space and the sweep O(n).
  - id: metrics
    label: heuristic
    text: >-
      Ruff's McCabe rule (C901) gives both versions a cyclomatic complexity of 4, against its default limit of 10.
      The loop's body has 7 lines and the sweep's 10. The sweep relies on an invariant that neither number shows:
      the heap holds exactly the earlier bookings that have not ended.
  - id: timings
    label: measured
    text: |
      Microseconds of CPU time a call, from measure.py: the least of nine interleaved rounds, on CPython 3.11.7 and a
      shared 2-core AMD EPYC virtual machine. The calendars are generated, unsorted, and ask for half of the room's time.
      bookings  all pairs      sweep
             2       1.09       2.29
             4       2.07       3.50
             8       4.71       5.87
            16      12.34      10.92
            64     132.60      46.15
          1000   19996.10     570.89
          5000  630888.62    3498.44
  - id: behaviour
    label: measured
    text: >-
      measure.py ran both versions on 10,000 generated calendars of 8 valid bookings. They always found the same pairs,
      but the first pair differed in 5,922. With one booking reversed, so that it ends before it starts, they found
      different pairs in 2,956 of 10,000.
  - id: deadlines
    label: contract
    text: In this scenario a scheduler request must finish within 200 ms, and an import within 30 s.
  - id: projection
    label: inferred
    text: >-
      Multiplying the timings by the scenario's loads, a scheduler request spends about 104 ms in the loop or 175 ms in
      the sweep. The largest import spends about 25 s in the loop or 0.14 s in the sweep, and the loop would pass 30 s
      at about 5,500 bookings a room. Neither caller was timed whole, and the by-size option was not timed.
priorities:
  - Keep what users see the same.
  - Meet both deadlines.
  - Keep as little code as possible.
guardrails:
  - No real clash may go unreported.
unknowns:
  - Whether anyone relies on which clash is shown first. Sorting the sweep's result would restore the order, at a cost not measured.
  - Whether imported calendars hold reversed bookings. Nothing validates them today.
  - How fast the largest calendars grow.
