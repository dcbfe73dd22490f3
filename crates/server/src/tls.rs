//! A listener's certificate and client CA, which follow their files.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use groupd_core::{setup::Setup, watch::Watched};
use groupd_tls::{certificates, private_key};
use rustls::{RootCertStore, ServerConfig, server::WebPkiClientVerifier};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_rustls::TlsAcceptor;
use x509_parser::time::ASN1Time;

/// A `tls` table.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TlsSettings {
    /// The certificate, followed by its intermediates, as PEM.
    pub cert_file: PathBuf,
    /// Its private key, as PEM.
    pub key_file: PathBuf,
    /// Callers need a certificate from one of these authorities.
    pub client_ca_file: Option<PathBuf>,
}

#[derive(Clone)]
pub(crate) struct Tls {
    material: Watched<Material>,
    pub(crate) wants_client_certificate: bool,
}

struct Material {
    config: Arc<ServerConfig>,
    expires: ASN1Time,
}

impl Tls {
    pub(crate) fn new(settings: &TlsSettings, setup: &mut Setup<'_>) -> Option<Self> {
        let client_ca = settings.client_ca_file.as_ref().filter(|path| !path.as_os_str().is_empty());
        let files = TlsSettings {
            cert_file: setup.path(&settings.cert_file),
            key_file: setup.path(&settings.key_file),
            client_ca_file: client_ca.map(|path| setup.path(path)),
        };
        // Each file by itself first, so that a problem is reported at its own key.
        let cert = setup.take("cert_file", certificates(&files.cert_file));
        let key = setup.take("key_file", private_key(&files.key_file));
        let ca = setup.take("client_ca_file", files.client_ca_file.as_deref().map(certificates).transpose());
        cert.and(key).and(ca)?;

        let paths =
            [&files.cert_file, &files.key_file].into_iter().chain(&files.client_ca_file).cloned().collect();
        let serving = AtomicBool::new(false);
        let load = move || {
            let material = load(&files)?;
            if serving.swap(true, Ordering::Relaxed) && material.expires < ASN1Time::now() {
                return Err(format!(
                    "{} expired on {}; renew it",
                    files.cert_file.display(),
                    material.expires
                ));
            }
            Ok(material)
        };
        let material = setup.take("", Watched::open(paths, load))?;
        let expires = material.get().expires;
        if expires < ASN1Time::now() {
            setup.warn("cert_file", format!("the certificate expired on {expires}; renew it"));
        }
        Some(Self { material, wants_client_certificate: client_ca.is_some() })
    }

    pub(crate) fn acceptor(&self) -> TlsAcceptor {
        self.material.with(|material| material.config.clone()).into()
    }

    /// When the certificate in use ends, in seconds since 1970.
    pub(crate) fn expires(&self) -> i64 {
        self.material.with(|material| material.expires.timestamp())
    }

    pub(crate) fn problem(&self) -> Option<String> {
        self.material.problem()
    }
}

fn load(files: &TlsSettings) -> Result<Material, String> {
    let (cert_file, key_file) = (files.cert_file.display(), files.key_file.display());
    let chain = certificates(&files.cert_file)?;
    let (_, leaf) = x509_parser::parse_x509_certificate(&chain[0])
        .map_err(|error| format!("{cert_file} is not a valid certificate ({error}); issue a new one"))?;
    let expires = leaf.validity().not_after;

    let crypto = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = match &files.client_ca_file {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(path) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates(path)?);
            // Routes ask for the certificate, not the handshake: the kubelet's probes have none.
            let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), crypto.clone())
                .allow_unauthenticated()
                .build();
            verifier.map_err(|error| format!("{} holds no usable CA certificate: {error}", path.display()))?
        }
    };
    let config = ServerConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .with_client_cert_verifier(verifier)
        .with_single_cert(chain, private_key(&files.key_file)?)
        .map_err(|error| {
            format!("{key_file} is not the key of {cert_file} ({error}); replace both together")
        })?;
    Ok(Material { config: Arc::new(config), expires })
}
