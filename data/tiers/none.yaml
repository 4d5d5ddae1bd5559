# The baseline: what a programmatic agent needs to reach its model.
allow: [api.anthropic.com, console.anthropic.com]
