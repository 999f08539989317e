//! Name constraints (RFC 5280, section 4.2.1.10): writing them, and holding names to them.

use std::net::IpAddr;

use der::asn1::{Ia5String, OctetString};
use der::oid::db::{rfc3280::EMAIL_ADDRESS, rfc4519::COMMON_NAME};
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::ext::pkix::NameConstraints;
use x509_cert::ext::pkix::constraints::name::GeneralSubtree;
use x509_cert::ext::pkix::name::GeneralName::{
    self, DirectoryName, DnsName, IpAddress, Rfc822Name, UniformResourceIdentifier as Uri,
};
use x509_cert::name::{Name, RelativeDistinguishedName};

use super::sans::{self, is_host};
use crate::error::{Error, Result};

const MAX_CONSTRAINTS: usize = 100;

pub(super) fn parse(permitted: &[String], excluded: &[String]) -> Result<Option<NameConstraints>> {
    if permitted.len() + excluded.len() > MAX_CONSTRAINTS {
        let message = format!("a certificate has at most {MAX_CONSTRAINTS} name constraints");
        return Err(Error::TooLarge(message));
    }
    let subtree = |text: &String| {
        base(text).map(|base| GeneralSubtree { base, minimum: 0, maximum: None }).ok_or_else(|| {
            Error::invalid(format!(
                "bad name constraint `{text:.128}`: write dns:DOMAIN, ip:NETWORK/BITS, \
                 email:DOMAIN or uri:DOMAIN; a dot before DOMAIN means only the names below it"
            ))
        })
    };
    let subtrees = |texts: &[String]| {
        (!texts.is_empty()).then(|| texts.iter().map(subtree).collect::<Result<_>>()).transpose()
    };
    let (permitted_subtrees, excluded_subtrees) = (subtrees(permitted)?, subtrees(excluded)?);
    let is_any = permitted_subtrees.is_some() || excluded_subtrees.is_some();
    Ok(is_any.then_some(NameConstraints { permitted_subtrees, excluded_subtrees }))
}

fn base(text: &str) -> Option<GeneralName> {
    let (kind, name) = text.split_once(':')?;
    let domain =
        || Ia5String::new(name).ok().filter(|_| is_host(name.strip_prefix('.').unwrap_or(name)));
    match kind.to_ascii_lowercase().as_str() {
        "dns" => domain().map(DnsName),
        "email" => domain().map(Rfc822Name),
        "uri" => domain().map(Uri),
        "ip" => OctetString::new(network(name)?).ok().map(IpAddress),
        _ => None,
    }
}

/// The address, and then the mask. The address must have no bits outside the mask.
fn network(text: &str) -> Option<Vec<u8>> {
    let (address, bits) = text.split_once('/')?;
    let address = match address.parse().ok()? {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    };
    let bits = bits.parse::<usize>().ok().filter(|bits| *bits <= 8 * address.len())?;
    let mask_byte = |index: usize| (0xff00_u16 >> bits.saturating_sub(8 * index).min(8)) as u8;
    let mask: Vec<_> = (0..address.len()).map(mask_byte).collect();
    let is_network = address.iter().zip(&mask).all(|(byte, mask)| byte & !mask == 0);
    is_network.then(|| [address, mask].concat())
}

/// Every name of a certificate that a verifier holds to the constraints.
pub(super) fn names_of(subject: &Name, sans: &[GeneralName], is_ca: bool) -> Vec<GeneralName> {
    let values = |oid| {
        let attributes = subject.iter().filter(move |attribute| attribute.oid == oid);
        attributes.filter_map(|attribute| Ia5String::new(attribute.value.value()).ok())
    };
    let mut names = sans.to_vec();
    names.extend((!subject.is_empty()).then(|| DirectoryName(subject.clone())));
    names.extend(values(EMAIL_ADDRESS).map(Rfc822Name));
    // Without a host among the alternative names, some verifiers take the common name for one.
    if !is_ca && !sans.iter().any(|name| matches!(name, DnsName(_))) {
        let is_like_host = |name: &Ia5String| {
            name.as_str().contains('.') && is_host(name.as_str().trim_start_matches("*."))
        };
        names.extend(values(COMMON_NAME).filter(is_like_host).map(DnsName));
    }
    names
}

/// TLS clients match a common name more loosely than any constraint is checked, for example with a
/// wildcard inside a label. They ignore it once a host is among the alternative names.
pub(super) fn require_host(constraints: &NameConstraints, sans: &[GeneralName]) -> Result<()> {
    let is_host = |name: &GeneralName| matches!(name, DnsName(_));
    let lists = [&constraints.permitted_subtrees, &constraints.excluded_subtrees];
    let limits_hosts = lists.into_iter().flatten().flatten().any(|subtree| is_host(&subtree.base));
    if limits_hosts && !sans.iter().any(is_host) {
        return Err(Error::invalid(
            "the authority's constraints limit host names, so a server's request needs a host \
             among its alternative names",
        ));
    }
    Ok(())
}

/// Fails with the first name that the constraints of the authority `issuer` forbid.
pub(super) fn check(
    constraints: &NameConstraints,
    issuer: &Name,
    names: &[GeneralName],
) -> Result<()> {
    for name in names {
        let subtrees = |all: &Option<Vec<GeneralSubtree>>, is_exclusion| -> Vec<bool> {
            let bases = all.iter().flatten().map(|subtree| &subtree.base);
            bases.filter_map(|base| covers(base, name, is_exclusion)).collect()
        };
        let permitted = subtrees(&constraints.permitted_subtrees, false);
        let verdict = if subtrees(&constraints.excluded_subtrees, true).contains(&true) {
            "exclude"
        } else if !permitted.is_empty() && !permitted.contains(&true) {
            "do not permit"
        } else {
            continue;
        };
        let text =
            if let DirectoryName(name) = name { name.to_string() } else { sans::to_text(name)? };
        let issuer = issuer.to_string();
        return Err(Error::Invalid(format!(
            "the name constraints of `{issuer:.128}` {verdict} `{text:.200}`"
        )));
    }
    Ok(())
}

/// Whether `name` lies in the subtree, or `None` if they are of different kinds. For an exclusion it
/// is enough that the name may lie in it.
fn covers(base: &GeneralName, name: &GeneralName, is_exclusion: bool) -> Option<bool> {
    let lower = |text: &Ia5String| text.as_str().to_ascii_lowercase();
    Some(match (base, name) {
        (DnsName(base), DnsName(name)) => {
            let (base, name) = (lower(base), lower(name));
            let parent = base.split_once('.').map(|(_, parent)| parent);
            let wildcard_matches = name.strip_prefix("*.").is_some_and(|rest| Some(rest) == parent);
            base.is_empty()
                || is_in_domain(&name, &base)
                || name.ends_with(&format!(".{base}"))
                || (is_exclusion && wildcard_matches)
        }
        (Rfc822Name(base), Rfc822Name(name)) => {
            let host = |address: &Ia5String| lower(address).rsplit('@').next().map(String::from);
            let local =
                |address: &Ia5String| address.as_str().rsplit_once('@').map(|at| at.0.to_owned());
            is_in_domain(&host(name)?, &host(base)?)
                && local(base).is_none_or(|base| Some(base) == local(name))
        }
        (Uri(base), Uri(name)) => {
            let uri = url::Url::parse(name.as_str()).ok();
            // Parsers disagree on where a user's name ends.
            let host = uri
                .as_ref()
                .and_then(url::Url::host_str)
                .filter(|host| is_host(host) && !name.as_str().contains(['@', '\\']));
            host.map_or(is_exclusion, |host| is_in_domain(&host.to_ascii_lowercase(), &lower(base)))
        }
        (IpAddress(base), IpAddress(name)) => {
            let (base, name) = (base.as_bytes(), name.as_bytes());
            let (network, mask) = base.split_at(base.len() / 2);
            base.len() == 2 * name.len()
                && (0..name.len()).all(|at| (name[at] ^ network[at]) & mask[at] == 0)
        }
        (DirectoryName(base), DirectoryName(name)) => {
            let mut pairs = base.iter_rdn().zip(name.iter_rdn());
            base.len() <= name.len() && pairs.all(|(base, name)| folded(base) == folded(name))
        }
        _ => return None,
    })
}

/// A base with a leading dot stands for the names below it, and any other for itself.
fn is_in_domain(host: &str, base: &str) -> bool {
    if base.starts_with('.') { host.ends_with(base) } else { host == base }
}

/// Verifiers compare names without regard to string type, letter case or extra spaces.
fn folded(part: &RelativeDistinguishedName) -> Vec<String> {
    let fold = |AttributeTypeAndValue { oid, value }: &AttributeTypeAndValue| {
        let text = String::from_utf8_lossy(value.value()).to_lowercase();
        format!("{oid}={}", text.split_whitespace().collect::<Vec<_>>().join(" "))
    };
    let mut attributes: Vec<_> = part.iter().map(fold).collect();
    attributes.sort();
    attributes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(permitted: &str, excluded: &str, subject: &str, san: &str) -> bool {
        let list = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
        let constraints = parse(&list(permitted), &list(excluded)).unwrap().unwrap();
        let subject: Name = subject.parse().unwrap();
        let names = names_of(&subject, &sans::parse(&list(san)).unwrap(), false);
        check(&constraints, &subject, &names).is_ok()
    }

    #[test]
    fn a_name_is_held_only_to_constraints_of_its_kind() {
        for (base, inside, outside) in [
            ("dns:a.org", "dns:a.org dns:X.A.org dns:*.a.org", "dns:ba.org dns:org dns:a.org.uk"),
            ("dns:.a.org", "dns:x.a.org dns:*.a.org", "dns:a.org"),
            ("email:a.org", "email:x@A.org", "email:x@b.a.org"),
            ("email:.a.org", "email:x@b.a.org", "email:x@a.org"),
            ("uri:a.org", "spiffe://A.org/x uri:https://a.org:1/", "uri:https://b.a.org/a.org"),
            ("ip:10.2.0.0/15", "ip:10.3.255.255 ip:10.2.0.0", "ip:10.4.0.0 ip:10.1.0.0 ip:a02::"),
            ("ip:fd00::/8", "ip:fdff::1", "ip:fe00:: ip:253.0.0.1"),
        ] {
            for (names, is_inside) in [(inside, true), (outside, false)] {
                for name in names.split(' ') {
                    assert_eq!(allows(base, "", "CN=x", name), is_inside, "{base} {name}");
                    assert_eq!(allows("", base, "CN=x", name), !is_inside, "{base} {name}");
                }
            }
        }
        assert!(allows("dns:a.org", "", "CN=x", "ip:10.0.0.1"));
    }

    #[test]
    fn no_other_spelling_gets_past_a_constraint() {
        assert!(!allows("", "dns:secret.a.org", "CN=x", "dns:*.a.org"));
        assert!(!allows("dns:secret.a.org", "", "CN=x", "dns:*.a.org"));
        assert!(!allows("dns:a.org", "", "CN=b.org", ""));
        assert!(allows("dns:a.org", "", "CN=b.org", "dns:a.org"));
        assert!(!allows("email:a.org", "", "1.2.840.113549.1.9.1=x@b.org", ""));
        for uri in ["uri:urn:a.org", "uri:https://b.org\\@a.org/", "uri:https://b.org@a.org/"] {
            assert!(!allows("uri:a.org", "", "CN=x", uri) && !allows("", "uri:b.org", "CN=x", uri));
        }
        let [base, inside, outside] =
            ["O=Example  Inc", "CN=a,O=example inc", "O=Example Inc,C=US"]
                .map(|name| DirectoryName(name.parse().unwrap()));
        assert_eq!(
            [&inside, &outside].map(|name| covers(&base, name, false)),
            [Some(true), Some(false)]
        );
        for text in ["a.org", "dns:", "dns:*.a.org", "ip:10.0.0.1/8", "ip:10.0.0.0/33", "ip:::"] {
            assert!(parse(&[text.into()], &[]).is_err(), "{text}");
        }
    }
}
