//! The figures in the standards and papers. They are written out here rather than taken from the
//! core, because they are used to check the core.

use plotters::style::RGBColor;

/// A family of parameter sets, as one line of the plot.
pub(crate) struct Family {
    pub(crate) title: &'static str,
    /// Its algorithms' names, with `*` for the set.
    pub(crate) names: &'static str,
    pub(crate) colour: RGBColor,
    /// Whether it is a variant of the family with the same colour.
    pub(crate) is_variant: bool,
    pub(crate) sets: &'static [Set],
}

#[derive(Clone, Copy)]
pub(crate) struct Set {
    pub(crate) label: &'static str,
    /// The public key, the private key, and the longest signature or the ciphertext.
    pub(crate) bytes: [usize; 3],
    /// The mean length of a signature, if lengths vary.
    pub(crate) mean_bytes: Option<usize>,
    /// The sizes as the paper prints them, if they differ from `bytes`.
    pub(crate) printed: Option<&'static str>,
    pub(crate) attempts: Option<f64>,
    /// The times of key generation, signing and verification on the authors' machine.
    pub(crate) microseconds: [Option<f64>; 3],
}

// Colour-blind readers can tell these colours apart.
const BLUE: RGBColor = RGBColor(0x00, 0x72, 0xb2);
const BLACK: RGBColor = RGBColor(0x00, 0x00, 0x00);
const SKY_BLUE: RGBColor = RGBColor(0x56, 0xb4, 0xe9);
const GREEN: RGBColor = RGBColor(0x00, 0x9e, 0x73);
const PURPLE: RGBColor = RGBColor(0xcc, 0x79, 0xa7);
const VERMILION: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
const ORANGE: RGBColor = RGBColor(0xe6, 0x9f, 0x00);

pub(crate) const FAMILIES: [Family; 12] = [
    family("ML-DSA", "ML-DSA-*", BLUE, &ML_DSA),
    family("hybrids", "MLDSA*-SHA512", BLACK, &HYBRIDS),
    family("Dilithium 3.1", "Dilithium*", SKY_BLUE, &ROUND_3_TIMED),
    variant("with AES", "Dilithium*-AES", SKY_BLUE, &ROUND_3),
    family("Dilithium round 2", "Dilithium-R2-*", GREEN, &ROUND_2),
    variant("with AES", "Dilithium-R2-*-AES", GREEN, &ROUND_2),
    family("GCKSign", "GCKSign-*", PURPLE, &GCKSIGN),
    family("BLISS", "BLISS-*", VERMILION, &BLISS),
    variant("BLISS-B", "BLISS-B-*", VERMILION, &BLISS_B),
    family("ML-KEM", "ML-KEM-*", BLUE, &KEM),
    family("Kyber", "Kyber*", ORANGE, &KEM),
    variant("90s", "Kyber*-90s", ORANGE, &KEM),
];

/// FIPS 204, with the attempts from NIST's list of potential updates to it.
const ML_DSA: [Set; 3] = [
    signer("44", [1312, 2560, 2420], 4.36),
    signer("65", [1952, 4032, 3309], 5.14),
    signer("87", [2592, 4896, 4627], 3.91),
];

/// draft-ietf-lamps-pq-composite-sigs-19. Each of ECDSA's integers has a sign byte half the time.
const HYBRIDS: [Set; 4] = [
    signer("44-Ed25519", [1344, 64, 2484], 4.36),
    signer("65-Ed25519", [1984, 64, 3373], 5.14),
    Set { mean_bytes: Some(3380), ..signer("65-ECDSA-P256", [2017, 83, 3381], 5.14) },
    Set { mean_bytes: Some(4730), ..signer("87-ECDSA-P384", [2689, 96, 4731], 3.91) },
];

/// These attempts are the usual estimate, which counts only the two common rejections.
const ROUND_3: [Set; 3] = [
    signer("2", [1312, 2528, 2420], 4.25),
    signer("3", [1952, 4000, 3293], 5.09),
    signer("5", [2592, 4864, 4595], 3.85),
];

/// Round 3, with the times that the GCKSign paper gives for Dilithium.
const ROUND_3_TIMED: [Set; 3] = [
    ROUND_3[0].kilocycles([272.0, 1323.0, 298.0]),
    ROUND_3[1].kilocycles([495.0, 2155.0, 520.0]),
    ROUND_3[2].kilocycles([728.0, 2592.0, 779.0]),
];

const ROUND_2: [Set; 4] = [
    signer("I", [896, 2096, 1387], 4.3),
    signer("II", [1184, 2800, 2044], 5.9),
    signer("III", [1472, 3504, 2701], 6.6),
    signer("IV", [1760, 3856, 3366], 4.3),
];

/// The paper's private key for set V is 128 bytes larger than its own formula gives, which is 416.
const GCKSIGN: [Set; 3] = [
    signer("II", [1760, 288, 1952], 3.08).kilocycles([184.0, 1062.0, 237.0]),
    signer("III", [1952, 288, 2080], 2.97).kilocycles([202.0, 1240.0, 253.0]),
    Set { printed: Some("3040 / 544 / 3104"), ..signer("V", [3040, 416, 3104], 2.43) }
        .kilocycles([265.0, 1421.0, 373.0]),
];

/// The papers round to kilobits, so the bytes are those of our encoding. Signing times are from the
/// BLISS-B paper, which has both schemes, and verification times from the BLISS paper.
const BLISS: [Set; 5] = [
    bliss("0", [416, 192, 448], 409, "3.3 / 1.5 / 3.3 kbit", 17.0).signing(7.39, 256.0),
    bliss("I", [896, 256, 768], 700, "7 / 2 / 5.6 kbit", 30.0).signing(1.65, 154.0),
    bliss("II", [896, 256, 672], 615, "7 / 2 / 5 kbit", 30.0).signing(7.39, 520.0),
    bliss("III", [896, 384, 800], 754, "7 / 3 / 6 kbit", 31.0).signing(2.77, 240.0),
    bliss("IV", [896, 384, 864], 819, "7 / 3 / 6.5 kbit", 32.0).signing(5.22, 419.0),
];

const BLISS_B: [Set; 5] = [
    BLISS[0].signing(2.44, 108.0),
    BLISS[1].signing(1.21, 128.0),
    BLISS[2].signing(2.18, 185.0),
    BLISS[3].signing(1.40, 146.0),
    BLISS[4].signing(1.61, 167.0),
];

/// FIPS 203 and Kyber round 3.
const KEM: [Set; 3] = [
    sized("512", [800, 1632, 768]),
    sized("768", [1184, 2400, 1088]),
    sized("1024", [1568, 3168, 1568]),
];

type Text = &'static str;

const fn family(title: Text, names: Text, colour: RGBColor, sets: &'static [Set]) -> Family {
    Family { title, names, colour, is_variant: false, sets }
}

const fn variant(title: Text, names: Text, colour: RGBColor, sets: &'static [Set]) -> Family {
    Family { is_variant: true, ..family(title, names, colour, sets) }
}

const fn sized(label: Text, bytes: [usize; 3]) -> Set {
    Set { label, bytes, mean_bytes: None, printed: None, attempts: None, microseconds: [None; 3] }
}

const fn signer(label: Text, bytes: [usize; 3], attempts: f64) -> Set {
    Set { attempts: Some(attempts), ..sized(label, bytes) }
}

const fn bliss(label: Text, bytes: [usize; 3], mean: usize, printed: Text, verify: f64) -> Set {
    let microseconds = [None, None, Some(verify)];
    Set { mean_bytes: Some(mean), printed: Some(printed), microseconds, ..sized(label, bytes) }
}

impl Set {
    /// Sets the times from thousands of cycles at 3.7 GHz.
    const fn kilocycles(self, [keygen, sign, verify]: [f64; 3]) -> Self {
        Self { microseconds: [Some(keygen / 3.7), Some(sign / 3.7), Some(verify / 3.7)], ..self }
    }

    const fn signing(mut self, attempts: f64, microseconds: f64) -> Self {
        (self.attempts, self.microseconds[1]) = (Some(attempts), Some(microseconds));
        self
    }
}
