question: Which should we do about the key in our git history, and what are the exact steps for today?
context: >-
  An AWS access key with write access to our uploads bucket was committed to a private GitHub repository 14 months ago
  and removed from the file a week later. We noticed this morning. Three production services still use that key. About
  40 people have cloned the repository, six of them former contractors, and there are 25 open pull requests. We plan to
  make the repository public next quarter.
options:
  - {id: rotate, description: Rotate the key and leave the history alone}
  - {id: rewrite, description: Rotate the key and rewrite the history now}
  - {id: fresh, description: Rotate the key and publish a fresh repository with no history next quarter}
