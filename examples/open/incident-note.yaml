# An illustrative scenario.
question: Write the note that tells our customers about this incident, in 200 words at most.
evidence:
  - id: timeline
    label: measured
    text: |
      | Time (UTC) | Event |
      |---|---|
      | 09:12 | A deploy shortened the session timeout from **14 days** to **14 s** |
      | 09:40 | First customer report; 85–90% of sign-ins were ending at once |
      | 10:05 | Rolled back; sign-ins were normal by 10:09 |
  - id: review
    label: inferred
    text: |
      > No data was read or changed. Drafts that were unsaved between 09:12 and 10:09
      > were lost, for ~~about 40~~ 212 accounts, which we can identify.

      We will add a [range check](https://example.com/checks) to every duration setting by 15 January.
constraints:
  - Promise nothing that the review does not.
