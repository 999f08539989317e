//! Domain-separated SHAKE, as a hash and as a stream of bytes.

use arrayvec::ArrayVec;
use lattisign_core_simd::Kernels;

use crate::declassify;
use crate::scratch::{Scratch, reusable};
use crate::shake::{Shake256, Sponge};

/// The limit on signing attempts. The probability of reaching it is below 2⁻⁴⁰⁰.
const MAX_ATTEMPTS: u32 = 2000;

/// The number of attempts whose streams are squeezed together. Further streams would seldom be
/// used.
const LOOKAHEAD: usize = 4;

pub(super) type Stream128<'a> = Stream<'a, 168>;
pub(super) type Stream256<'a> = Stream<'a, 136>;

reusable!(u8);

/// The hash functions of one parameter set. Every input starts with label ‖ 0 ‖ tag.
#[derive(Clone, Copy)]
pub(super) struct Hasher<'a> {
    pub(super) kernels: &'a dyn Kernels,
    pub(super) label: &'static str,
}

impl<'a> Hasher<'a> {
    /// Returns a sponge that has absorbed the prefix and `parts`, and can take more.
    pub(super) fn begin<const RATE: usize>(self, tag: u8, parts: &[&[u8]]) -> Sponge<RATE> {
        let mut sponge = Sponge::EMPTY;
        sponge.start(&[self.label.as_bytes(), &[0, tag]]);
        parts.iter().for_each(|part| sponge.absorb(self.kernels, part));
        sponge
    }

    pub(super) fn hash<const LEN: usize>(self, tag: u8, parts: &[&[u8]]) -> [u8; LEN] {
        let mut sponge: Shake256 = self.begin(tag, parts);
        sponge.finish(self.kernels);
        *sponge.output()
    }

    pub(super) fn stream<const RATE: usize>(self, tag: u8, parts: &[&[u8]]) -> Stream<'a, RATE> {
        Stream::new(self.kernels, self.begin(tag, parts), 0)
    }

    /// Returns the streams of `seed` ‖ 1, `seed` ‖ 2 and so on, one for each signing attempt.
    ///
    /// A single stream cannot use more than one Keccak lane. If there are more lanes, they squeeze
    /// the first `mean_len` bytes for the next few attempts in parallel with the current one.
    pub(super) fn attempts<const RATE: usize>(
        self,
        tag: u8,
        seed: &[u8],
        mean_len: usize,
    ) -> impl Iterator<Item = Stream<'a, RATE>> {
        let width = self.kernels.lanes().min(LOOKAHEAD) as u32;
        let blocks = if width == 1 { 0 } else { mean_len / RATE };
        let firsts = std::iter::successors(Some(1), move |first| Some(first + width));
        firsts.take_while(|&first| first <= MAX_ATTEMPTS).flat_map(move |first| {
            let mut group: ArrayVec<_, LOOKAHEAD> = (first..first + width)
                .map(|counter| self.begin(tag, &[seed, &counter.to_le_bytes()]))
                .map(|sponge| Stream::new(self.kernels, sponge, blocks))
                .collect();
            for _ in 0..blocks {
                let states = group.iter_mut().map(|stream| stream.sponge.state());
                self.kernels.permute(&mut states.collect::<ArrayVec<_, LOOKAHEAD>>());
                group.iter_mut().for_each(Stream::append_block);
            }
            group
        })
    }
}

/// The output of a sponge, in pieces of up to a block.
pub(super) struct Stream<'a, const RATE: usize> {
    kernels: &'a dyn Kernels,
    sponge: Sponge<RATE>,
    /// The bytes in `start..end` have been squeezed, but not read.
    buffer: Scratch<u8>,
    start: usize,
    end: usize,
}

impl<'a, const RATE: usize> Stream<'a, RATE> {
    /// Ends the input of `sponge`, and leaves room to squeeze `spare_blocks` ahead.
    pub(super) fn new(
        kernels: &'a dyn Kernels,
        mut sponge: Sponge<RATE>,
        spare_blocks: usize,
    ) -> Self {
        sponge.finish(kernels);
        let buffer = Scratch::take((2 + spare_blocks) * RATE);
        let mut stream = Self { kernels, sponge, buffer, start: 0, end: 0 };
        stream.append_block();
        stream
    }

    #[inline]
    pub(super) fn bytes(&mut self, len: usize) -> &[u8] {
        if self.end - self.start < len {
            self.refill();
        }
        self.start += len;
        &self.buffer[self.start - len..self.start]
    }

    #[inline]
    pub(super) fn array<const LEN: usize>(&mut self) -> &[u8; LEN] {
        const { assert!(LEN <= RATE) };
        self.bytes(LEN).try_into().expect("the lengths are equal")
    }

    #[inline]
    pub(super) fn word(&mut self) -> u64 {
        u64::from_le_bytes(*self.array())
    }

    /// Reads an index below `n`, which is a power of two, from two bytes.
    pub(super) fn index(&mut self, n: usize) -> usize {
        usize::from(u16::from_le_bytes(*self.array())) & (n - 1)
    }

    /// Fills `out` by rejection sampling, with the candidates that `draw` accepts. It may read past
    /// the last candidate that it uses, so it consumes the stream.
    #[inline]
    pub(super) fn sample<T, const COUNT: usize>(
        mut self,
        out: &mut [T],
        draw: impl Fn(&mut Self) -> [(T, bool); COUNT],
    ) {
        let mut filled = 0;
        while filled < out.len() {
            for (value, keep) in draw(&mut self) {
                let Some(slot) = out.get_mut(filled) else { return };
                *slot = value;
                // Which candidates are rejected is public. They are independent, so that reveals
                // nothing about the accepted ones.
                filled += usize::from(declassify::public(keep));
            }
        }
    }

    fn refill(&mut self) {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        self.sponge.permute(self.kernels);
        self.append_block();
    }

    fn append_block(&mut self) {
        self.buffer[self.end..][..RATE].copy_from_slice(self.sponge.block());
        self.end += RATE;
    }
}
