allow: [lfs.github.com, github-cloud.githubusercontent.com, github-cloud.s3.amazonaws.com]
