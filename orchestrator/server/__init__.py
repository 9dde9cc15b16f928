"""The web app, the HTTP API and the MCP server: thin fronts over the API, on one desk of runs."""
