# The operator's own rules, for the semgrep entry in scanners.toml.
rules:
  - id: certificate-not-verified
    languages: [python]
    severity: ERROR
    message: This request does not verify the server's certificate.
    pattern: requests.$METHOD(..., verify=False, ...)
