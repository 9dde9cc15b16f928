question: How do we stop the database falling over when a popular key expires? Choose one, and show us how to put it in.
context: >-
  A FastAPI service on 12 pods caches product pages in Redis for 60 seconds. Building a page takes 1.5 s of PostgreSQL
  time. When one of the 20 hottest keys expires, about 900 requests rebuild it at once. A page may be up to five
  minutes old, except that a price change must show within ten seconds. We use redis-py's asyncio client.
options:
  - {id: lock, description: One request rebuilds under a Redis lock while the others wait}
  - {id: stale, description: Serve the stale page while one request refreshes it}
  - {id: warm, description: A scheduled job rebuilds the hot keys before they expire}
