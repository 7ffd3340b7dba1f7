# From a repository with your branch checked out: retinue run path/to/job.yaml --workspace .
name: review
task: Review this branch. Merge the findings, put the worst first, and say whether it is fit to merge.
workspace: .
base_branch: main
web: false
items: [correctness, security, tests]
each: Review what this branch changes, for {item} alone. Start from git_diff, and read around each change.
agent: reviewer
fields:
  verdict: {description: Whether it can be merged, choices: [merge, fix first]}
  worst: The worst finding, in a sentence
budget: 3.00
