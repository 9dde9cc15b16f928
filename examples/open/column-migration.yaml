# An illustrative scenario.
question: >-
  Our orders.id column is a 32-bit integer, and will run out in about two months. Write the runbook, with the SQL, for
  changing it to bigint.
context: >-
  PostgreSQL 15, one primary and one streaming replica. The table has 900 million rows, and takes 300 writes a second.
  order_items.order_id refers to it.
guardrails:
  - Writes may not be blocked for more than **5 s** at a time.
  - Every step can be undone until the last.
