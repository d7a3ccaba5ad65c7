//! The files that the `tls` settings name, and the copy of them that is kept.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::{InconsistentKeys, RootCertStore};

use super::explain;
use crate::error::{Code, Error, Result};
use crate::settings::unless_secret;

#[derive(Clone, Default, PartialEq)]
pub struct Tls {
    pub ca_file: Option<PathBuf>,
    /// The client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// The name that a server's certificate must have, whatever its address.
    pub server_name: Option<String>,
    pub last_read: LastRead,
}

pub struct Certificates {
    pub roots: Arc<RootCertStore>,
    pub identity: Option<Arc<CertifiedKey>>,
}

/// What the files held when they could last be read. A forked child inherits it, and may not be allowed to read them.
#[derive(Clone, Default)]
pub struct LastRead(Arc<ArcSwapOption<Certificates>>);

impl PartialEq for LastRead {
    /// Settings are equal if they name the same files, whatever those hold.
    fn eq(&self, _: &LastRead) -> bool {
        true
    }
}

impl LastRead {
    pub fn holds_the_same_as(&self, other: &LastRead) -> bool {
        let (Some(ours), Some(theirs)) = (self.0.load_full(), other.0.load_full()) else { return false };
        // A key was checked against its certificate, so it cannot differ alone.
        ours.roots.roots == theirs.roots.roots
            && ours.identity.as_ref().map(|key| &key.cert) == theirs.identity.as_ref().map(|key| &key.cert)
    }
}

impl Certificates {
    /// Reads the files, and keeps a copy with the settings.
    pub fn read(tls: &Tls) -> Result<Arc<Certificates>> {
        Certificates::read_with(tls, read_roots(tls)?)
    }

    /// What the files hold now, or the copy if they cannot be used.
    pub fn newest(tls: &Tls) -> Result<Arc<Certificates>> {
        let Some(copy) = tls.last_read.0.load_full() else { return Certificates::read(tls) };
        // The environment says where the system's CAs are, and nginx clears it in a worker.
        let roots = if tls.ca_file.is_some() { read_roots(tls) } else { Ok(copy.roots.clone()) };
        Ok(roots.and_then(|roots| Certificates::read_with(tls, roots)).unwrap_or(copy))
    }

    fn read_with(tls: &Tls, roots: Arc<RootCertStore>) -> Result<Arc<Certificates>> {
        let identity = tls.identity.as_ref().map(|(cert_file, key_file)| read_identity(cert_file, key_file));
        let certificates = Arc::new(Certificates { roots, identity: identity.transpose()? });
        tls.last_read.0.store(Some(certificates.clone()));
        Ok(certificates)
    }
}

fn read_roots(tls: &Tls) -> Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match &tls.ca_file {
        Some(path) => read_chain("ca_file", path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    Ok(roots.into())
}

fn read_identity(cert_file: &Path, key_file: &Path) -> Result<Arc<CertifiedKey>> {
    let key = PrivateKeyDer::from_pem_file(key_file)
        .map_err(|error| unreadable("key_file", key_file, "private key without a passphrase", error))?;
    match CertifiedKey::from_der(read_chain("cert_file", cert_file)?, key, &provider()) {
        Ok(identity) => Ok(identity.into()),
        Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
            Err(unusable("key_file", key_file, "it does not belong to the certificate in tls.cert_file"))
        }
        Err(rustls::Error::InvalidCertificate(fault)) => {
            Err(unusable("cert_file", cert_file, format!("the certificate {}", explain::certificate(&fault))))
        }
        Err(error) => Err(unusable("key_file", key_file, error)),
    }
}

fn read_chain(key: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unreadable(key, path, "certificate", pem::Error::NoItemsFound)),
        found => found.map_err(|error| unreadable(key, path, "certificate", error)),
    }
}

/// The parser's own words may quote the file, which may be a key.
fn unreadable(key: &str, path: &Path, wanted: &str, error: pem::Error) -> Error {
    match error {
        pem::Error::Io(cause) => unusable(key, path, cause),
        _ => unusable(key, path, format!("it holds no PEM {wanted}")),
    }
}

fn unusable(key: &str, path: &Path, cause: impl Display) -> Error {
    let path = path.to_string_lossy();
    let path = unless_secret(&path);
    Code::InvalidConfig.error(format!("tls.{key} {path:?} cannot be used: {cause}"))
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds with only a C compiler")]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}
