name: fumehood
description: Runs a pull request's code in a disposable cell with fake credentials, and reports what it did
branding:
  icon: shield
  color: gray-dark

inputs:
  target:
    description: A git URL, an archive or a package to review in place of the event's commit. Nothing is then published
  rev:
    description: With `target`, the branch, tag or commit to review
  base:
    description: With `target`, count only what is new since this revision
  against:
    description: With `target`, count only what is new against this other target
  policy:
    description: The policy's path in the base branch. By default .github/fumehood.toml, if it is there
  fail-on:
    description: The lowest level that fails the step, of error, warning, note and never. By default the policy's, or error
  require:
    description: Further steps whose gaps fail the step, with commas between them
  path:
    description: Review only these folders or globs, one on each line
  exclude:
    description: Leave these folders or globs out, one on each line
  backend:
    description: The kind of cell, of auto, namespace, container and microvm
  static-only:
    description: true to only read the code
  timeout:
    description: The seconds for the whole review. By default 1800
  publish:
    description: false to send nothing to GitHub
    default: "true"
  to:
    description: Some of comment, check and sarif, each of which must then work. By default all that the token can write
  name:
    description: The name of the check, which keeps several reviews of one commit apart
    default: fumehood
  report:
    description: The folder of an earlier job's review, to publish in place of a new review
  artifact:
    description: What follows `name` and a dash in the name of the report's artifact, or an empty string for none
    default: report
  cache:
    description: >-
      true to keep downloads and results in GitHub's cache unless they could be private, with-private to keep those too,
      read-only to save nothing, or false
    default: "true"
  token:
    description: The token that publishes, in the last step
    default: ${{ github.token }}
  read-token:
    description: The token that reads the policy, and the code of a private repository
    default: ${{ github.token }}
  binary:
    description: The path of a fumehood binary of this version, to use in place of a download or a build

outputs:
  verdict:
    description: pass, fail, incomplete, error, or skipped if the event has nothing to review
    value: ${{ steps.conclude.outputs.verdict || steps.prepare.outputs.verdict || 'error' }}
  errors:
    description: The number of errors that count
    value: ${{ steps.conclude.outputs.errors }}
  warnings:
    description: The number of warnings that count
    value: ${{ steps.conclude.outputs.warnings }}
  notes:
    description: The number of notes that count
    value: ${{ steps.conclude.outputs.notes }}
  pull-request:
    description: The number of the pull request, if there is one
    value: ${{ steps.prepare.outputs.pull-request }}
  report:
    description: The folder with the report, its SARIF and the audit log
    value: ${{ steps.prepare.outputs.report }}

runs:
  using: composite
  steps:
    - name: Install fumehood
      id: install
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install"
      env:
        FUMEHOOD_BINARY: ${{ inputs.binary }}

    - name: Prepare
      id: prepare
      shell: bash
      run: '"$FUMEHOOD" action prepare'
      env:
        FUMEHOOD: ${{ steps.install.outputs.binary }}
        FUMEHOOD_GITHUB_TOKEN: ${{ inputs.read-token }}
        FUMEHOOD_TARGET: ${{ inputs.target }}
        FUMEHOOD_POLICY_PATH: ${{ inputs.policy }}
        FUMEHOOD_BACKEND: ${{ inputs.backend }}
        FUMEHOOD_REPORT: ${{ inputs.report }}
        FUMEHOOD_CACHE: ${{ inputs.cache }}
        # These only go into the cache's key.
        FUMEHOOD_NAME: ${{ inputs.name }}
        FUMEHOOD_PATH: ${{ inputs.path }}
        FUMEHOOD_EXCLUDE: ${{ inputs.exclude }}
        FUMEHOOD_STATIC_ONLY: ${{ inputs.static-only }}

    - name: Restore the cache
      if: steps.prepare.outputs.cache-key != ''
      continue-on-error: true
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.prepare.outputs.cache-path }}
        key: ${{ steps.prepare.outputs.cache-key }}
        restore-keys: ${{ steps.prepare.outputs.cache-fallback-key }}
      env:
        SEGMENT_DOWNLOAD_TIMEOUT_MINS: "2"

    - name: Review
      id: review
      if: steps.prepare.outputs.job != '' && inputs.report == ''
      shell: bash
      run: '"$FUMEHOOD" action review'
      env:
        FUMEHOOD: ${{ steps.install.outputs.binary }}
        FUMEHOOD_JOB: ${{ steps.prepare.outputs.job }}
        FUMEHOOD_READ_TOKEN: ${{ steps.prepare.outputs.needs-token == 'true' && inputs.read-token || '' }}
        FUMEHOOD_TARGET: ${{ inputs.target }}
        FUMEHOOD_REV: ${{ inputs.rev }}
        FUMEHOOD_BASE: ${{ inputs.base }}
        FUMEHOOD_AGAINST: ${{ inputs.against }}
        FUMEHOOD_FAIL_ON: ${{ inputs.fail-on }}
        FUMEHOOD_REQUIRE: ${{ inputs.require }}
        FUMEHOOD_PATH: ${{ inputs.path }}
        FUMEHOOD_EXCLUDE: ${{ inputs.exclude }}
        FUMEHOOD_BACKEND: ${{ inputs.backend }}
        FUMEHOOD_STATIC_ONLY: ${{ inputs.static-only }}
        FUMEHOOD_TIMEOUT: ${{ inputs.timeout }}
        XDG_CACHE_HOME: ${{ steps.prepare.outputs.cache-home }}

    # Also after a review that failed, so that no earlier verdict stays.
    - name: Conclude
      id: conclude
      if: ${{ !cancelled() && steps.prepare.outputs.job != '' }}
      shell: bash
      run: '"$FUMEHOOD" action conclude'
      env:
        FUMEHOOD: ${{ steps.install.outputs.binary }}
        FUMEHOOD_JOB: ${{ steps.prepare.outputs.job }}
        FUMEHOOD_GITHUB_TOKEN: ${{ inputs.token }}
        FUMEHOOD_PUBLISH: ${{ inputs.publish }}
        FUMEHOOD_TO: ${{ inputs.to }}
        FUMEHOOD_NAME: ${{ inputs.name }}

    - name: Keep the report
      if: ${{ !cancelled() && steps.prepare.outputs.job != '' && inputs.artifact != '' }}
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ inputs.name }}-${{ inputs.artifact }}
        path: ${{ steps.prepare.outputs.report }}
        overwrite: ${{ inputs.report != '' }}

    # Whatever the verdict. The review gives a key only if it was of this run's own branch or pull request.
    - name: Save the cache
      if: ${{ !cancelled() && steps.review.outputs.cache-key != '' }}
      continue-on-error: true
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.prepare.outputs.cache-path }}
        key: ${{ steps.review.outputs.cache-key }}
