allow: [platform.claude.com, "*.githubusercontent.com"]
