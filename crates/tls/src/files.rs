//! Certificates and keys, as people save them.

use std::{fs::File, io::Read, path::Path};

use encoding_rs_io::DecodeReaderBytes;
use rustls::{
    InconsistentKeys,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use x509_parser::parse_x509_certificate;

use crate::certificate::holds;

/// The object identifiers of PKCS #7's `signedData`, of which a .p7b consists, and `data`, with which a .pfx begins.
const SIGNED_DATA: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02";
const DATA: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01";

/// The file's bytes; those of a text with a byte order mark as UTF-8.
fn read(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| DecodeReaderBytes::new(file).read_to_end(&mut bytes)).map_err(
        |error| format!("cannot read {}: {error}; check the path and its permissions", path.display()),
    )?;
    Ok(bytes)
}

/// The certificates in a PEM file, or the one in a DER file. There is at least one.
pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let (bytes, file) = (read(path)?, path.display());
    if parse_x509_certificate(&bytes).is_ok_and(|(rest, _)| rest.is_empty()) {
        return Ok(vec![bytes.into()]);
    }
    let found: Vec<_> = CertificateDer::pem_slice_iter(&bytes)
        .collect::<Result<_, _>>()
        .map_err(|_| format!("{file} is damaged or cut short; save the certificate again"))?;
    let start = found.first().map_or(&bytes[..], |first| first);
    let start = &start[..start.len().min(32)];
    let remedy = if holds(start, SIGNED_DATA) || holds(&bytes, b"BEGIN PKCS7") {
        "it is PKCS #7, so convert it with `openssl pkcs7 -print_certs`, and `-inform der` if it is binary"
    } else if holds(start, DATA) {
        "it is PKCS #12, so convert it with `openssl pkcs12 -nokeys`"
    } else if found.is_empty() {
        "save the certificate as PEM or DER"
    } else {
        return Ok(found);
    };
    Err(format!("{file} holds no usable certificate; {remedy}"))
}

/// The private key in a PEM or DER file. No error quotes it.
pub fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>, String> {
    let (bytes, file) = (read(path)?, path.display());
    if holds(&bytes, b"ENCRYPTED") {
        return Err(format!("the key in {file} is encrypted; remove its passphrase with `openssl pkey`"));
    }
    let key = PrivateKeyDer::from_pem_slice(&bytes).ok().or_else(|| PrivateKeyDer::try_from(bytes).ok());
    key.ok_or_else(|| format!("{file} holds no private key; save the key as PEM"))
}

/// A certificate, perhaps with its chain, and its key.
pub fn identity(cert_file: &Path, key_file: &Path) -> Result<CertifiedKey, String> {
    let (chain, key) = (certificates(cert_file)?, private_key(key_file)?);
    let (cert_file, file) = (cert_file.display(), key_file.display());
    CertifiedKey::from_der(chain, key, &default_provider()).map_err(|error| match error {
        rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch) => {
            format!("the key in {file} is not that of the certificate in {cert_file}; give the two as a pair")
        }
        rustls::Error::InvalidCertificate(_) => {
            format!("{cert_file} holds no usable certificate; have one issued in X.509 version 3")
        }
        _ => format!(
            "the key in {file} cannot be used; make one of RSA with 2048 bits or more, ECDSA or Ed25519"
        ),
    })
}
