allow: [api.anthropic.com, console.anthropic.com]
