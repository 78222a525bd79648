# Reviews what each merge request adds, and shows the findings in its Code Quality report. It needs no token.
#
# The runner must be able to make cells: see `fumehood doctor`. A fork's pipeline uses the fork's copy of this file, so
# for strangers' merge requests keep it in another project, and name it as this project's CI configuration file.
fumehood:
  image: registry.example.test/ci/fumehood # an image with fumehood, git and the project's toolchains
  timeout: 45m
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0" # the base must be in the clone
  script:
    # The policy is the target branch's as it is now, so that the merge request can neither change it nor choose an old one.
    - |
      git fetch origin "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
      policy=$(mktemp)
      git show FETCH_HEAD:.gitlab/fumehood.toml >"$policy" || echo 'version = 1' >"$policy"
      fumehood review . --rev "$CI_COMMIT_SHA" --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --policy "$policy" \
        --out fumehood-review --format gitlab >gl-code-quality-report.json
  artifacts:
    when: always
    expose_as: fumehood review
    paths: [fumehood-review/]
    reports:
      codequality: gl-code-quality-report.json

# GitLab shows what the target branch's report lacks. The review above holds only what is new, so this one is empty.
fumehood-baseline:
  image: registry.example.test/ci/fumehood
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    GIT_STRATEGY: none
  script:
    - echo '[]' >gl-code-quality-report.json
  artifacts:
    reports:
      codequality: gl-code-quality-report.json
