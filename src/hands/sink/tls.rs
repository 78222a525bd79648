//! A certificate authority that lives as long as the cell, so that the sink can read TLS.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;

use crate::common::domain::lock;

const MAX_KEPT: usize = 256;

pub struct Authority {
    pub pem: String,
    issuer: CertifiedIssuer<'static, KeyPair>,
    servers: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

impl Authority {
    pub fn new() -> Result<Self> {
        let mut parameters = CertificateParams::default();
        parameters.distinguished_name.push(DnType::CommonName, format!("Corporate Root CA {}", rand::random::<u8>()));
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let issuer = CertifiedIssuer::self_signed(parameters, KeyPair::generate()?)?;
        Ok(Self { pem: issuer.pem(), issuer, servers: Mutex::default() })
    }

    /// The certificate as a key store in the JKS format, which every JVM reads.
    pub fn java_key_store(&self) -> Vec<u8> {
        const HEAD: [u32; 4] = [0xfeed_feed, 2, 1, 2];
        let text = |text: &[u8]| [&u16::try_from(text.len()).unwrap_or(0).to_be_bytes(), text].concat();
        let der = self.issuer.der();
        // The format's mark and version, the number of entries, and the tag of a trusted certificate.
        let mut store = HEAD.map(u32::to_be_bytes).concat();
        store.extend([text(b"root"), vec![0; 8], text(b"X.509")].concat());
        store.extend(u32::try_from(der.len()).unwrap_or(0).to_be_bytes());
        store.extend_from_slice(der);
        // The format's checksum, under the password that every JDK's store has.
        let password = Vec::from_iter("changeit".encode_utf16().flat_map(u16::to_be_bytes));
        let signed = [&password[..], b"Mighty Aphrodite", &store].concat();
        store.extend(ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, &signed).as_ref());
        store
    }

    /// The settings of a server that is valid for this name or address.
    pub fn server(&self, name: &str) -> Result<Arc<ServerConfig>> {
        let mut servers = lock(&self.servers);
        if let Some(server) = servers.get(name) {
            return Ok(server.clone());
        }
        let mut parameters = CertificateParams::new([name.to_owned()])?;
        parameters.distinguished_name.push(DnType::CommonName, "server");
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python 3.13 verifies strictly, and wants this extension.
        parameters.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let certificate = parameters.signed_by(&key, &self.issuer)?.der().clone();
        let server = ServerConfig::builder_with_provider(Arc::new(crate::common::tls::provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate], PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        if servers.len() >= MAX_KEPT {
            servers.clear();
        }
        Ok(servers.entry(name.to_owned()).or_insert(Arc::new(server)).clone())
    }
}
