# Gemini CLI. docs/agents.md explains the keys.
url: https://generativelanguage.googleapis.com
url_variable: GOOGLE_GEMINI_BASE_URL
keys: [GEMINI_API_KEY]
requests:
  /v1beta/models: [GET, POST]
  /v1/models: [GET, POST]
sign_in: [accounts.google.com, oauth2.googleapis.com, www.googleapis.com, cloudcode-pa.googleapis.com]
quiet: [play.googleapis.com]
show:
  - .gemini/GEMINI.md
  - .gemini/commands
  - .gemini/agents
skills: [.gemini/skills, .agents/skills]
seeds:
  .gemini/settings.json:
    security: {auth: {selectedType: gemini-api-key}}
    privacy: {usageStatisticsEnabled: false}
    general: {enableAutoUpdate: false, enableAutoUpdateNotification: false}
# Without it, a one-shot run exits in a folder that was never trusted by hand. The sandbox holds either way.
variables: {GEMINI_CLI_TRUST_WORKSPACE: "true"}
