question: >-
  Write the message that turns down our runner-up for a senior engineering job. At most 170 words, with a subject line.
  Give only the message.
context: >-
  The candidate did four interviews and a take-home task that took a weekend. The system design interview was the best
  that we saw. We chose someone who has run on-call for a payments system, which this team needs now. We replied nine
  days later than we promised. A platform role will probably open in April, but it has no budget yet. We pay 300 euros
  for take-home tasks, on an invoice.
