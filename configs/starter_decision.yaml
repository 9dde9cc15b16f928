# A made-up decision to replace with yours. Only the question is required.
question: Which store should the billing service use?
context: Billing appends invoices to a CSV file. Two more services will soon write to it.

options:
  - {id: postgres, description: Move to the PostgreSQL server that we already run.}
  - {id: keep-csv, description: Keep the CSV file and add a lock., status_quo: true}

# Labels: formal, contract, measured, heuristic, inferred or unknown.
# In place of text, an item can name a text, PDF or DOCX file: {label: measured, file: load-test.pdf}
evidence:
  - {label: contract, text: No invoice may be lost or written twice.}
  - {label: inferred, text: A move would take one engineer about two weeks.}

guardrails:
  - Billing may not be down for more than an hour.
priorities:
  - Correctness first, then effort.
