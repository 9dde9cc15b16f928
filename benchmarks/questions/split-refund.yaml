question: >-
  Write a Python function that splits a partial refund over an order's lines, with pytest tests. Standard library only.
context: >-
  Amounts are whole cents. Each line has a paid amount and an amount already refunded. A refund is shared in proportion
  to what is still refundable on each line, the shares must add up exactly, and no line may be refunded more than was
  paid. The same input must always give the same result. Some lines are free gifts, and an order can be refunded many
  times.
