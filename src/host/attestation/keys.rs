//! Keys in PEM, as OpenSSL writes them. Each kind has the one algorithm that cosign takes for it.

use std::path::Path;

use rustls::SignatureScheme;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{PrivateKeyDer, SubjectPublicKeyInfoDer};
use rustls::sign::Signer;

use crate::common::domain::{Error, decode_text, printable};
use crate::common::tls;

const SCHEMES: [SignatureScheme; 3] =
    [SignatureScheme::ED25519, SignatureScheme::ECDSA_NISTP256_SHA256, SignatureScheme::RSA_PKCS1_SHA256];
const KINDS: &str = "an Ed25519, P-256 or RSA key";

pub struct PrivateKey {
    signer: Box<dyn Signer>,
    pub public: PublicKey,
}

pub struct PublicKey(SubjectPublicKeyInfoDer<'static>);

impl PrivateKey {
    /// No error quotes the file.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let text = read(path)?;
        let Ok(der) = PrivateKeyDer::from_pem_slice(text.as_bytes()) else {
            let why = if text.contains("ENCRYPTED") {
                "it is encrypted; give it without a password, as `openssl pkey -in FILE` prints it"
            } else if text.contains("PUBLIC KEY-----") {
                "it is a public key, and signing needs the private one"
            } else if text.contains("OPENSSH PRIVATE KEY") {
                "it is in OpenSSH's format; `openssl genpkey -algorithm ed25519` makes one in PKCS #8"
            } else {
                "it is no private key in PEM; `openssl genpkey -algorithm ed25519` makes one"
            };
            return Err(unusable(path, why));
        };
        let key = tls::provider().key_provider.load_private_key(der).ok();
        let parts = key.and_then(|key| Some((key.choose_scheme(&SCHEMES)?, key.public_key()?.into_owned())));
        let (signer, public) = parts.ok_or_else(|| unusable(path, &format!("it is not {KINDS}")))?;
        Ok(Self { signer, public: PublicKey(public) })
    }

    pub fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        self.signer.sign(message).map_err(|error| Error::setup(format!("cannot sign: {error}")))
    }
}

impl PublicKey {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let text = read(path)?;
        let key = SubjectPublicKeyInfoDer::from_pem_slice(text.as_bytes()).ok();
        match key.filter(|key| webpki::RawPublicKeyEntity::try_from(key).is_ok()).map(Self) {
            Some(key) if key.is_of_known_kind() => Ok(key),
            Some(_) => Err(unusable(path, &format!("it is not {KINDS}"))),
            None if text.contains("PRIVATE KEY-----") => {
                Err(unusable(path, "it is a private key; `openssl pkey -in FILE -pubout` prints the public one"))
            }
            None => Err(unusable(path, "it is no PEM file with a PUBLIC KEY, as `openssl pkey -pubout` prints one")),
        }
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        self.try_each_algorithm(message, signature).any(|result| result.is_ok())
    }

    /// Only an algorithm that fits the key gets as far as the signature.
    fn is_of_known_kind(&self) -> bool {
        self.try_each_algorithm(&[], &[]).any(|result| result == Err(webpki::Error::InvalidSignatureForPublicKey))
    }

    fn try_each_algorithm(&self, message: &[u8], signature: &[u8]) -> impl Iterator<Item = Result<(), webpki::Error>> {
        let algorithms =
            [webpki::ring::ED25519, webpki::ring::ECDSA_P256_SHA256, webpki::ring::RSA_PKCS1_2048_8192_SHA256];
        let verify = move |it| webpki::RawPublicKeyEntity::try_from(&self.0)?.verify_signature(it, message, signature);
        algorithms.into_iter().map(verify)
    }

    /// Sigstore's name for a key: the digest of its DER form.
    pub fn hint(&self) -> String {
        data_encoding::BASE64.encode(ring::digest::digest(&ring::digest::SHA256, &self.0).as_ref())
    }
}

/// What is given in the place of a path may be the key itself, so a path is quoted only once it has been opened.
fn read(path: &Path) -> Result<String, Error> {
    let unreadable = |error| Error::usage(format!("cannot read the file that --key names: {error}"));
    std::fs::read(path).map(|bytes| decode_text(&bytes)).map_err(unreadable)
}

fn unusable(path: &Path, why: &str) -> Error {
    Error::usage(printable(&format!("cannot use the key {}: {why}", path.display())))
}
