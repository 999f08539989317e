//! The names under which Transit is served.

use crate::error::SetupError;
use crate::model::is_valid_name;
use crate::operation::Operation;

/// Vault's own paths, beside its mounts.
const SYSTEM: [&str; 2] = ["sys", "auth"];

/// The longest name comes first, so that `team/transit` is found before `team`.
pub(crate) struct Mounts(Vec<String>);

impl Mounts {
    pub(crate) fn new(names: &[String]) -> Result<Self, SetupError> {
        let mut mounts: Vec<_> =
            names.iter().map(|name| name.trim_matches('/').to_owned()).collect();
        mounts.iter().try_for_each(|name| {
            check(name).map_err(|why| SetupError(format!("bad --transit-mount {name:?}: {why}")))
        })?;
        mounts.sort_by_key(|name| std::cmp::Reverse(name.len()));
        Ok(Self(mounts))
    }

    /// Everything under Vault's paths is answered in Vault's format, even what is not supported.
    pub(super) fn serves(&self, path: &str) -> bool {
        self.split(path).is_some()
    }

    /// Returns `transit` for a mount, or else `sys` or `auth`, and the rest of the path.
    pub(super) fn split<'a>(&self, path: &'a str) -> Option<(&'static str, &'a str)> {
        let path = path.strip_prefix("/v1/")?;
        let mounts = self.0.iter().map(|name| ("transit", name.as_str()));
        let mut all = mounts.chain(SYSTEM.map(|name| (name, name)));
        all.find_map(|(kind, name)| Some((kind, path.strip_prefix(name)?.strip_prefix('/')?)))
    }
}

fn check(name: &str) -> Result<(), &'static str> {
    if !name.split('/').all(is_valid_name) {
        return Err(
            "write letters, digits, `.`, `_` and `-`, with `/` between the parts of a path",
        );
    }
    let first_part = |path: &'static str| path.strip_prefix("/v1/")?.split('/').next();
    let routes = Operation::ALL.iter().flat_map(|operation| operation.rules().http);
    let mut taken = routes.filter_map(|route| first_part(route.path)).chain(SYSTEM);
    if taken.any(|part| name.split('/').next() == Some(part)) {
        return Err("the API has routes of its own under that name");
    }
    Ok(())
}

#[test]
fn a_path_belongs_to_its_longest_mount() {
    let mounts = Mounts::new(&["team".into(), "/team/keys/".into()]).unwrap();
    assert_eq!(mounts.split("/v1/team/keys/keys/k"), Some(("transit", "keys/k")));
    assert_eq!(mounts.split("/v1/team/sign/k"), Some(("transit", "sign/k")));
    assert_eq!(mounts.split("/v1/sys/health"), Some(("sys", "health")));
    assert!(["/v1/teams/keys", "/v1/transit/keys"].iter().all(|path| !mounts.serves(path)));
    for name in ["", "keys", "tokens/a", "sys", "a//b", "a b"] {
        assert!(Mounts::new(&[name.into()]).is_err(), "{name}");
    }
}
