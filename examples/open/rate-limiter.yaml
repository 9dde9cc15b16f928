# An illustrative scenario. It lists no options, so the answer is written out in full.
question: >-
  How should we limit each API key to 100 requests a minute across our four servers? Show me the code and how to test it.
context: We run FastAPI on Python 3.11, and already have one Redis 7 instance.
constraints:
  - If Redis is down, requests must still be served.
  - The servers' clocks may differ by up to two seconds.
priorities:
  - No customer is refused while under the limit.
  - Little code to maintain.
