//! BLISS's entropy coding: any values within the bounds come back, and no other bytes decode to them.
//!
//! The input is a set, changes to the values of a real signature, and edits of their encoding.

use lattisign_core::fuzzing::{BlissCode, BlissValues};
use lattisign_core::{Backend, Input, Randomness};

use crate::Target;
use crate::input::{NO_EDIT, choose, counted, edited, key_of, tagged};

/// Each set's coder, and the values of a signature.
pub struct Bliss(Vec<(BlissCode, BlissValues)>);

impl Default for Bliss {
    fn default() -> Self {
        let start = |(code, set): (BlissCode, &str)| {
            let key = key_of(format!("BLISS-B-{set}").parse().unwrap(), b"seed");
            let signed =
                key.sign(Input::message(b""), Randomness::Deterministic, Backend::detect());
            (code, code.decode(&signed.unwrap().signature).unwrap())
        };
        Self(BlissCode::all().zip(["0", "I", "II", "III", "IV"]).map(start).collect())
    }
}

impl Target for Bliss {
    fn seeds(&self) -> Vec<Vec<u8>> {
        let seed = |set| tagged(&[set, 3, 0, 0, 0, 0, 0, 1, 0, 1, 0, 0, 2, 0, 2, 0, 0], NO_EDIT);
        (0..self.0.len() as u8).map(seed).collect()
    }

    fn check(&mut self, mut input: &[u8]) -> Option<()> {
        let (code, mut values) = choose(&mut input, &self.0)?.clone();
        for &[part, a, b, high, low] in counted(&mut input, 5)?.as_chunks().0 {
            let at = usize::from(u16::from_be_bytes([a, b])) % values.0.len();
            let within =
                |bound| i64::from(u16::from_be_bytes([high, low])) % (2 * bound + 1) - bound;
            let [z1, dagger] = code.bounds().map(|bound| within(bound) as i32);
            match part % 3 {
                0 => values.0[at] = z1,
                1 => values.1[at] = dagger,
                _ => values.2[at] ^= true,
            }
        }
        let encoded = code.encode(values.clone())?;
        assert_eq!(code.decode(&encoded), Some(values));

        let decoded = [input.to_vec(), edited(&encoded, input)].map(|bytes| {
            code.decode(&bytes).map(|values| assert_eq!(code.encode(values), Some(bytes)))
        });
        decoded[1]
    }
}
