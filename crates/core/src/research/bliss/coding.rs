//! Compresses signatures with one rANS coder with 16-bit frequencies, to within a few bytes of
//! their entropy. The coder divides and looks up tables, so it must see only public values.

/// The coder's state stays in \[`MIN_STATE`, 256·`MIN_STATE`). It starts at `MIN_STATE`.
const MIN_STATE: u32 = 1 << 23;

/// The sum of the frequencies of an alphabet.
const TOTAL: u32 = 1 << 16;

const MAX_SYMBOLS: usize = 98;

/// A signature before it is encoded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Signature {
    pub(super) z1: Vec<i32>,
    /// z†, the change that z₂ makes to the high bits of the commitment.
    pub(super) dagger: Vec<i32>,
    /// The coefficients of the challenge.
    pub(super) c: Vec<bool>,
}

/// The code of one parameter set. Each coefficient is four symbols: the high and the low part of
/// z₁, then z†, then c.
#[derive(Clone, Copy)]
pub(super) struct Code {
    pub(super) max_bytes: usize,
    pub(super) low_bits: u32,
    pub(super) high: Alphabet,
    pub(super) low: Alphabet,
    pub(super) dagger: Alphabet,
    pub(super) challenge: Alphabet,
}

impl Code {
    /// Encodes a signature whose values are within B∞. Returns `None` if the result is too long.
    // This is never inlined, so that `leaks/check` can tell its divisions from code that holds
    // secrets.
    #[inline(never)]
    pub(super) fn encode(&self, signature: &Signature) -> Option<Vec<u8>> {
        let (mut state, mut bytes) = (MIN_STATE, Vec::with_capacity(self.max_bytes));
        let mut put = |alphabet: &Alphabet, symbol: i32| {
            let (start, frequency) = alphabet.interval((symbol - alphabet.lowest) as usize);
            while state >= frequency << 15 {
                bytes.push(state as u8);
                state >>= 8;
            }
            state = state / frequency * TOTAL + state % frequency + start;
        };
        // The decoder takes symbols and bytes in the opposite order.
        for (j, &z1) in signature.z1.iter().enumerate().rev() {
            put(&self.challenge, signature.c[j].into());
            put(&self.dagger, signature.dagger[j]);
            put(&self.low, z1 & ((1 << self.low_bits) - 1));
            put(&self.high, z1 >> self.low_bits);
        }
        bytes.extend(state.to_be_bytes());
        bytes.reverse();
        (bytes.len() <= self.max_bytes).then_some(bytes)
    }

    /// Decodes `n` coefficients, and accepts only what [`Self::encode`] produces. Each step has
    /// exactly one inverse while the state is in its range, so checking the first and the last
    /// state makes the encoding unique.
    pub(super) fn decode(&self, n: usize, bytes: &[u8]) -> Option<Signature> {
        let (&head, rest) = bytes.split_first_chunk()?;
        let (mut state, mut rest) = (u32::from_le_bytes(head), rest.iter());
        if bytes.len() > self.max_bytes || !(MIN_STATE..MIN_STATE << 8).contains(&state) {
            return None;
        }
        let mut get = |alphabet: &Alphabet| {
            let index = alphabet.find(state % TOTAL);
            let (start, frequency) = alphabet.interval(index);
            state = frequency * (state / TOTAL) + state % TOTAL - start;
            while state < MIN_STATE {
                state = state << 8 | u32::from(*rest.next()?);
            }
            Some(alphabet.lowest + index as i32)
        };
        let mut signature = Signature { z1: vec![0; n], dagger: vec![0; n], c: vec![false; n] };
        for j in 0..n {
            signature.z1[j] = (get(&self.high)? << self.low_bits) + get(&self.low)?;
            signature.dagger[j] = get(&self.dagger)?;
            signature.c[j] = get(&self.challenge)? == 1;
        }
        (state == MIN_STATE && rest.next().is_none()).then_some(signature)
    }
}

/// A range of consecutive integers, each with an interval of \[0, [`TOTAL`]). Alphabets are built
/// at compile time.
#[derive(Clone, Copy)]
pub(super) struct Alphabet {
    lowest: i32,
    /// The start of each symbol's interval, followed by the end of the last one.
    starts: [u32; MAX_SYMBOLS + 1],
    /// The symbol at each multiple of 256, which is where a linear search starts.
    guesses: [u8; 256],
}

impl Alphabet {
    /// The symbols t and −1 − t both have `frequencies[t]`.
    pub(super) const fn around_minus_half(frequencies: &[u32]) -> Self {
        Self::mirrored(frequencies, frequencies.len())
    }

    /// The symbols t and −t both have `frequencies[t]`.
    pub(super) const fn around_zero(frequencies: &[u32]) -> Self {
        Self::mirrored(frequencies, frequencies.len() - 1)
    }

    pub(super) const fn uniform(bits: u32) -> Self {
        Self::mirrored([TOTAL >> bits; MAX_SYMBOLS].split_at(1 << bits).0, 0)
    }

    /// A bit that is set `ones` times in `n`.
    pub(super) const fn bit(ones: u32, n: u32) -> Self {
        Self::mirrored(&[TOTAL - TOTAL * ones / n, TOTAL * ones / n], 0)
    }

    /// Gives `frequencies` to the symbols from 0 up. There are `negatives` symbols below 0, which
    /// take `frequencies` in reverse order.
    const fn mirrored(frequencies: &[u32], negatives: usize) -> Self {
        let (mut starts, mut guesses) = ([0; MAX_SYMBOLS + 1], [0; 256]);
        let (mut index, mut guessed) = (0, 0);
        while index < negatives + frequencies.len() {
            let at =
                if index < negatives { frequencies.len() - 1 - index } else { index - negatives };
            starts[index + 1] = starts[index] + frequencies[at];
            while 256 * guessed < starts[index + 1] as usize {
                guesses[guessed] = index as u8;
                guessed += 1;
            }
            index += 1;
        }
        assert!(starts[index] == TOTAL);
        Self { lowest: -(negatives as i32), starts, guesses }
    }

    /// Returns the start and the size of a symbol's interval.
    fn interval(&self, index: usize) -> (u32, u32) {
        (self.starts[index], self.starts[index + 1] - self.starts[index])
    }

    /// Returns the index of the symbol whose interval contains `point`.
    fn find(&self, point: u32) -> usize {
        let mut index = usize::from(self.guesses[point as usize / 256]);
        while self.starts[index + 1] <= point {
            index += 1;
        }
        index
    }
}

#[cfg(test)]
mod tests {
    use rand_chacha::ChaCha8Rng;
    use rand_core::{Rng, SeedableRng};

    use super::*;
    use crate::research::bliss::ORIGINAL;

    #[test]
    fn every_value_within_the_bound_comes_back() {
        for set in ORIGINAL.iter().map(|params| params.set) {
            for z1 in -set.value_bound as i32..=set.value_bound as i32 {
                let dagger = z1 / (1 << set.dropped_bits);
                let (z1, dagger, c) = (vec![z1, 0], vec![0, dagger], vec![true, false]);
                let signature = Signature { z1, dagger, c };
                let bytes = set.code.encode(&signature).unwrap();
                assert_eq!(set.code.decode(2, &bytes), Some(signature));
            }
        }
    }

    #[test]
    fn the_longest_encoding_is_taken_and_one_byte_more_is_not() {
        let (code, n) = (&ORIGINAL[0].set.code, 256);
        let signature = Signature { z1: vec![0; n], dagger: vec![0; n], c: vec![false; n] };
        let bytes = code.encode(&signature).unwrap();
        for (max_bytes, fits) in [(bytes.len(), true), (bytes.len() - 1, false)] {
            let code = Code { max_bytes, ..*code };
            assert_eq!(code.encode(&signature).is_some(), fits);
            assert_eq!(code.decode(n, &bytes).is_some(), fits);
        }
    }

    /// This uses one coefficient, because damaged bytes then often decode. With hundreds they
    /// almost never do.
    #[test]
    fn what_decodes_has_no_other_encoding() {
        let rng = &mut ChaCha8Rng::seed_from_u64(1);
        for code in ORIGINAL.iter().map(|params| &params.set.code) {
            let bytes = code.encode(&Signature { z1: vec![3], dagger: vec![0], c: vec![false] });
            let bytes = bytes.unwrap();
            // This encodes the same number, with one byte moved from the state to the stream.
            let spilled = [&bytes[1..4], &[0], &bytes[..1], &bytes[4..]].concat();
            assert!(code.decode(1, &bytes).is_some() && code.decode(1, &spilled).is_none());

            let mut decoded = 0;
            for _ in 0..100_000 {
                let mut changed = bytes.clone();
                changed[rng.next_u32() as usize % bytes.len()] = rng.next_u32() as u8;
                changed[rng.next_u32() as usize % bytes.len()] = rng.next_u32() as u8;
                if let Some(signature) = code.decode(1, &changed) {
                    decoded += usize::from(changed != bytes);
                    assert_eq!(code.encode(&signature), Some(changed));
                }
            }
            assert!(decoded > 0);
        }
    }
}
