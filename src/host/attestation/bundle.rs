//! A Sigstore bundle that holds one DSSE envelope, with a key of the operator's and no transparency log.

use data_encoding::BASE64;
use serde::{Deserialize, Serialize};

use super::keys::{PrivateKey, PublicKey};
use crate::common::domain::{Error, decode_text};

const MEDIA_TYPE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bundle {
    media_type: String,
    verification_material: serde_json::Value,
    dsse_envelope: Envelope,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload: String,
    payload_type: String,
    signatures: [Signature; 1],
}

#[derive(Serialize, Deserialize)]
struct Signature {
    sig: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Unverified {
    #[error("it is no Sigstore bundle with one signed in-toto statement")]
    Malformed,
    #[error("it was not made with this key, or was changed afterwards")]
    OtherSigner,
}

pub fn seal(statement: &[u8], key: &PrivateKey) -> Result<String, Error> {
    let bundle = Bundle {
        media_type: MEDIA_TYPE.into(),
        verification_material: serde_json::json!({ "publicKey": { "hint": key.public.hint() } }),
        dsse_envelope: Envelope {
            payload: BASE64.encode(statement),
            payload_type: PAYLOAD_TYPE.into(),
            signatures: [Signature { sig: BASE64.encode(&key.sign(&signed_bytes(statement))?) }],
        },
    };
    Ok(serde_json::to_string(&bundle).expect("a bundle has only string keys") + "\n")
}

/// Returns the statement only if the key has signed it.
pub fn open(bytes: &[u8], key: &PublicKey) -> Result<Vec<u8>, Unverified> {
    let bundle: Bundle = serde_json::from_str(&decode_text(bytes)).map_err(|_| Unverified::Malformed)?;
    let Envelope { payload, payload_type, signatures: [Signature { sig }] } = bundle.dsse_envelope;
    if bundle.media_type != MEDIA_TYPE || payload_type != PAYLOAD_TYPE {
        return Err(Unverified::Malformed);
    }
    let decoded = |text: String| BASE64.decode(text.as_bytes()).map_err(|_| Unverified::Malformed);
    let (statement, signature) = (decoded(payload)?, decoded(sig)?);
    if key.has_signed(&signed_bytes(&statement), &signature) { Ok(statement) } else { Err(Unverified::OtherSigner) }
}

/// DSSE's pre-authentication encoding.
fn signed_bytes(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()).as_bytes(), payload].concat()
}
