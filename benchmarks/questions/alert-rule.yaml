question: >-
  Give us Prometheus alerting rules for this objective, and tell us how to check that they work before we rely on them.
context: >-
  99.9% of checkout requests should succeed over 30 days. The counter is http_requests_total, with the labels job,
  route, code and pod. Checkout is route="/checkout" in job="shop", and a 5xx is a failure. We get 30 such requests a
  second by day and about one a minute at night. Today's rule pages on any error rate over 1% for five minutes, and
  wakes us most nights for one failed request. Last month the service was wholly down for 40 minutes, and nothing paged.
