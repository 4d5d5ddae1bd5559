allow: [codeload.github.com, objects.githubusercontent.com, "@npm", "@pypi"]
