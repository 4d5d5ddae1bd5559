allow:
  - repo.maven.apache.org
  - repo1.maven.org
  - plugins.gradle.org
  - plugins-artifacts.gradle.org
  - services.gradle.org
