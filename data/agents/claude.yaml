# Claude Code. docs/agents.md explains the keys.
url: https://api.anthropic.com
url_variable: ANTHROPIC_BASE_URL
keys: [ANTHROPIC_AUTH_TOKEN, ANTHROPIC_API_KEY]
requests:
  /v1/messages: [POST]
  /v1/models: [GET]
  # The settings and limits that an organisation lays down.
  /api/claude_code: [GET]
sign_in: [platform.claude.com, claude.ai, claude.com]
quiet_with_key: [platform.claude.com]
quiet:
  - mcp-proxy.anthropic.com
  - statsig.anthropic.com
  - downloads.claude.ai
  - http-intake.logs.us5.datadoghq.com
  - browser-intake-us5-datadoghq.com
show:
  - .claude/CLAUDE.md
  - .claude/rules
  - .claude/commands
  - .claude/agents
  - .claude/output-styles
# Its plugins come from GitHub, whose refusal must stay in the summary.
variables: {CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"}
skills: [.claude/skills]
seeds:
  .claude.json:
    hasCompletedOnboarding: true
    customApiKeyResponses: {approved: [$KEY_TAIL]}
