allow: [api.github.com, github.com]
