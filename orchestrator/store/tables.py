"""The tables as they are today. `migrations.py` makes them."""

from sqlalchemy import BigInteger, Column, Double, Integer, MetaData, Table, Text

metadata = MetaData()

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("protocol", Text, nullable=False),
    Column("decision_id", Text),
    Column("title", Text, nullable=False),
    Column("created_at", Double, nullable=False, index=True),
    Column("spec", Text, nullable=False),
    Column("setup", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("answer", Text),
    Column("cost_usd", Double),
    Column("result", Text),
    Column("seal", Text),
    Column("owner", Text),
    Column("epoch", Integer, nullable=False),
    Column("seconds", Double),
)

# The config and the prompts, which many runs share.
setups = Table("setups", metadata, Column("digest", Text, primary_key=True), Column("body", Text, nullable=False))

rotations = Table(
    "rotations", metadata, Column("pool", Text, primary_key=True), Column("runs", Integer, nullable=False)
)

journal = Table(
    "journal",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("round", Text, primary_key=True),
    Column("seat", Text, primary_key=True),
    Column("turn", Integer, primary_key=True),
    Column("attempt", Integer, primary_key=True),
    Column("body", Text, nullable=False),
    Column("digest", Text, nullable=False),
)

objections = Table(
    "objections",
    metadata,
    Column("implementation_id", Text, primary_key=True),
    Column("id", Integer, primary_key=True),
    Column("node", Text, nullable=False),
    Column("raised_by_dispatch_id", Text, nullable=False),
    Column("corrected_by_dispatch_id", Text),
    Column("objection", Text, nullable=False),
    Column("expected_action", Text, nullable=False),
    Column("writer_note", Text),
    Column("file", Text),
    Column("start_line", Integer),
    Column("end_line", Integer),
)

dispatches = Table(
    "dispatches",
    metadata,
    Column("implementation_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("body", Text, nullable=False),
)

batches = Table(
    "batches",
    metadata,
    Column("id", Text, primary_key=True),
    Column("title", Text, nullable=False),
    Column("protocol", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("status", Text, nullable=False),
    Column("cause", Text),
    Column("owner", Text),
    Column("terms", Text, nullable=False),
    Column("spent_usd", Double),
    Column("spent_tokens", BigInteger),
)

batch_items = Table(
    "batch_items",
    metadata,
    Column("batch_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("run_id", Text, nullable=False, index=True),
    Column("panel", Text, nullable=False),
    Column("sample", Integer, nullable=False),
    Column("scoring", Text, nullable=False),
    Column("settled", Integer),  # 1 once a worker has taken it as far as it goes
)

# What was handed to a provider's batch API. With no remote id, it is not known whether it arrived.
submissions = Table(
    "submissions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("remote_id", Text),
    Column("created_at", Double, nullable=False),
    Column("size", Integer, nullable=False),
)

submitted = Table(
    "submitted", metadata, Column("call", Text, primary_key=True), Column("submission", Text, nullable=False)
)

# Runs that a server began: the request's digest, the run that it follows up, and whether it should go on.
served = Table(
    "served",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("front", Text, nullable=False),
    Column("request", Text, nullable=False),
    Column("parent", Text),
    Column("wanted", Integer, nullable=False),
)

# Evidence that all the rows of a batch have, and its part of their prompts.
shared_texts = Table(
    "shared_texts", metadata, Column("digest", Text, primary_key=True), Column("body", Text, nullable=False)
)

# Every ruling that a person gave. A row's last one holds, and an empty one withdraws it.
rulings = Table(
    "rulings",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("row_key", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("ruling", Text, nullable=False),
    Column("content", Text, nullable=False),
    Column("who", Text, nullable=False),
    Column("at", Double, nullable=False),
)

# What was last written to each output file.
outputs = Table(
    "outputs",
    metadata,
    Column("path", Text, primary_key=True),
    Column("batch_id", Text, nullable=False),
    Column("body", Text, nullable=False),
)

# The begun runs that a batch has ever listed. Those that an edit replaced still count toward its cap.
former_items = Table(
    "former_items", metadata, Column("batch_id", Text, primary_key=True), Column("run_id", Text, primary_key=True)
)

# The rest is used only in a shared store.
owners = Table(
    "owners",
    metadata,
    Column("id", Text, primary_key=True),
    Column("seen_at", Double, nullable=False),
    Column("slots", Integer, nullable=False),
)

commits = Table("commits", metadata, Column("token", Text, primary_key=True), Column("at", Double, nullable=False))

pacing = Table(
    "pacing", metadata, Column("provider", Text, primary_key=True), Column("next_start", Double, nullable=False)
)

# The worst case of each call in flight, under a batch's cap.
holds = Table(
    "holds",
    metadata,
    Column("id", Text, primary_key=True),
    Column("batch_id", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("usd", Double, nullable=False),
    Column("tokens", BigInteger, nullable=False),
)
