//! The cryptography behind every TLS connection: the host's client and the sink's server.

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with only a C compiler, and quickly")]
pub fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
