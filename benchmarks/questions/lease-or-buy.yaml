question: Should we buy the servers or stay in the cloud? Show the sums, and give me three sentences for the board.
context: >-
  We pay 21,000 euros a month for cloud compute on demand, and use grows by about 2% a month. A three-year commitment
  would take 38% off the committed part. Servers that carry 1.5 times today's load cost 260,000 euros and should last
  five years, with 3,200 a month for colocation and half an engineer at 110,000 a year. Moving would take two engineers
  four months. We have 1.9 million in the bank and lose 85,000 a month.
