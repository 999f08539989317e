//! Digests from an independent implementation, in Python, of the same byte formats. Neither scheme
//! has official known answers.

use lattisign_core::{Input, PrivateKey, Randomness};
use sha2::{Digest, Sha256};

use crate::backends;

/// SHA-256 digests. The seed is the bytes 0 to 31, and the signer's randomness 32 to 63.
struct CheckValues {
    name: &'static str,
    public_key: &'static str,
    private_key: &'static str,
    /// The digest of the signature of `abc`, and its number of attempts.
    signature: (&'static str, u32),
    signature_len: usize,
    /// The digest of the signatures of 0 to 99, each as four little-endian bytes, and their total
    /// number of attempts.
    chain: (&'static str, u32),
}

#[test]
fn every_back_end_gives_the_check_values() {
    let digest = |bytes: &[u8]| hex::encode(Sha256::digest(bytes));
    let seed: [u8; 32] = std::array::from_fn(|i| i as u8);
    let randomness = Randomness::Provided(seed.map(|byte| byte + 32));
    assert_eq!(CHECK_VALUES.len(), super::algorithms().count());

    for (expected, backend) in
        CHECK_VALUES.iter().flat_map(|row| backends().into_iter().map(move |b| (row, b)))
    {
        let case = format!("{} on {backend}", expected.name);
        let key = PrivateKey::from_seed(expected.name.parse().unwrap(), &seed).unwrap();
        assert_eq!(digest(key.public_key(backend).as_bytes()), expected.public_key, "{case}");
        assert_eq!(digest(&key.to_bytes(backend)), expected.private_key, "{case}");

        let key = key.precompute(backend);
        let sign = |message: &[u8]| {
            let signed = key.sign(Input::message(message), randomness).unwrap();
            let valid = key.public().verify(Input::message(message), &signed.signature);
            assert_eq!(valid, Ok(()), "{case}");
            (signed.signature, signed.attempts.total())
        };
        let (signature, attempts) = sign(b"abc");
        assert_eq!((&*digest(&signature), attempts), expected.signature, "{case}");
        assert_eq!(signature.len(), expected.signature_len, "{case}");

        let (chain, attempts): (Vec<_>, Vec<_>) =
            (0..100u32).map(|i| sign(&i.to_le_bytes())).unzip();
        assert_eq!((&*digest(&chain.concat()), attempts.iter().sum()), expected.chain, "{case}");
    }
}

const CHECK_VALUES: &[CheckValues] = &[
    CheckValues {
        name: "GCKSign-II",
        public_key: "3e5ac51fe4b19dec68b87a89c880ef8ef7b63d65f270bc40c4e75c968c2b8045",
        private_key: "82c3a364fbb2046035a416c055895e111c7833525bea876ded4164a204199bab",
        signature: ("8c1b20d6e8b1653d96b206f8df0c7f12af1623fe511316b433ead7a3336bc6be", 5),
        signature_len: 1952,
        chain: ("afb231d1059e54c4fb46a63e0c83da9795781637b836435e22f8a50368830212", 288),
    },
    CheckValues {
        name: "GCKSign-III",
        public_key: "1f4356bc2e8f8561534e2a77f7e5284cca291c3003dd8dae437c240d3f8dda50",
        private_key: "b96953d7012b332b03f63c463550f1767fb8e7940fce6f2e2f5f9aa7bb49cba3",
        signature: ("0fa1a96237f5ca3ee8488def6695b3674df568c5306d19b7a6c45cde3ecfd161", 4),
        signature_len: 2080,
        chain: ("6d625b3963848d75c2302842081f706fc61c256d6f2a9683d87e34fc93584a7a", 276),
    },
    CheckValues {
        name: "GCKSign-V",
        public_key: "12a64a9fe6664440dd9296dbcf9fd970ab0c48cfb2e30df5310fee51aad073ea",
        private_key: "64117edcb3816c66e38d06a1a143656270933077ac7ba12db3c59def8e357099",
        signature: ("eac9f121114dcd9aff9796eeec51253598f9770f497e02c7bc7edfc0753e6649", 1),
        signature_len: 3104,
        chain: ("935107d9386b9858b3b73738d328ae1a75e19cb3419a7be242bec42e21102f59", 247),
    },
    CheckValues {
        name: "BLISS-0",
        public_key: "78ba78a1b043d6460ff6c50b94b9a7e8708a49c39ad81c46b9b9ac416ac20a4b",
        private_key: "d5495119c62ba8296b2f4d3db9cc1d884b8880bc240eed89bbefbb6d26906c03",
        signature: ("b2f8578ec445e6f9ea9b9b8cb6a2d803970ea7fe629645c66373a5cf60ca00e3", 14),
        signature_len: 416,
        chain: ("85a2e8f1e6cacabc6977e5d7b8790745c3f674fb6d3014a7b9768bd6ef53ee78", 689),
    },
    CheckValues {
        name: "BLISS-I",
        public_key: "6864b6edf86ae8c888085858c9a95d9c45e3803a6682d8b188a964c964e0ad27",
        private_key: "8abdbb19cc167578b983c08f55efcb9fa066336f754d92b2c88666c5bcfa7fa4",
        signature: ("27b16e9e35af796e40ec3582786dd465208355227800aa8920742b6d33328ea5", 3),
        signature_len: 702,
        chain: ("f55ab3e44a8a91cad0e1e40b270975c627bff69e5a6282a4f62e235b802e5a00", 163),
    },
    CheckValues {
        name: "BLISS-II",
        public_key: "fc39430dda1cbfc7a427c863858663e2e1fea5bbbd247c0b81b48d8ed473eb38",
        private_key: "07ceb61632e4a71ed934f7fb156a8a7b9bbe0596d69b5563edb528bd865655f6",
        signature: ("cd2df34257dbc6a9c827f4a9abd5d87dce759b2f25f292b56e625a7340aa4a29", 7),
        signature_len: 619,
        chain: ("286f81bb8cf8ee19237392c726c6616b707d1155a600989872c288c56b2af8d6", 695),
    },
    CheckValues {
        name: "BLISS-III",
        public_key: "5c24dcd1694a2f4259e882c13cb7066e13c31b58d03036b5134abe4f347ea088",
        private_key: "23ab7f7204c6164641c448b7e1d3568fa3750fad4fb850d92ac9b5d8bab78509",
        signature: ("a8b530b7f476ca8670d1c1e81fbb7ee6345f60dda677c0db340cb3e1f742be12", 2),
        signature_len: 756,
        chain: ("130ea1dd23a6543b08ba972f417a630cecc8e73100bc100206c837f18574cebd", 261),
    },
    CheckValues {
        name: "BLISS-IV",
        public_key: "e40b35c9e4ddd8f5a4a473b7f52644be00db59e1b2ca84b321d42d09ce851ca3",
        private_key: "afb5ffa205c92a9659569cc3dacbcfd84606338cc913bfafea6865996265c5e5",
        signature: ("293412ee5f71d3576aff20ad3525d8456d6aef179cd81f2e781ac88c1377af82", 4),
        signature_len: 812,
        chain: ("d33a81d64ec5be2285d11ebce27fa8b54bcffa188453d576b909d8158aa1fd38", 466),
    },
    CheckValues {
        name: "BLISS-B-0",
        public_key: "78ba78a1b043d6460ff6c50b94b9a7e8708a49c39ad81c46b9b9ac416ac20a4b",
        private_key: "d5495119c62ba8296b2f4d3db9cc1d884b8880bc240eed89bbefbb6d26906c03",
        signature: ("89ca6785f6b2e80d5f8d5214ae0c9def4492f0e41ffb83bef636b3528ab0596c", 2),
        signature_len: 406,
        chain: ("0225db57413fd153d7b7a268c97679b6030c002f9b31d6af1d140e5c594993b4", 248),
    },
    CheckValues {
        name: "BLISS-B-I",
        public_key: "5c7f816d883b58597db68841a961c16aa63f7aa7b0d21d8e3b73ce0839584eb3",
        private_key: "f3c41a44c49078e28918982f045b64bc238524c6686ded909feca2c991791481",
        signature: ("65766a31a2e724aae0ee6ebdf0a75801fb7be3c9dd31acb2b246e96a3c7b970f", 1),
        signature_len: 700,
        chain: ("650d776e8bea8faa21ac39fdd5a623e95310b04c7caca227311c5a77ff43114a", 125),
    },
    CheckValues {
        name: "BLISS-B-II",
        public_key: "cf0796b0a71c160ff16dd69ba5102b2c5cc289123cdc6e5f4ea2ee6940048793",
        private_key: "49c396313cd63724396d209c5386780c73eb211c3b5c48e7df32044bc3b582a3",
        signature: ("73b388059b294ef42b0b0be14d64f32dee3f97e1accb3ed51b494beec020947c", 1),
        signature_len: 612,
        chain: ("0da91ab04e55f415cb06af69fd076844bc54175af66950c409f1cf910f73b815", 230),
    },
    CheckValues {
        name: "BLISS-B-III",
        public_key: "5c24dcd1694a2f4259e882c13cb7066e13c31b58d03036b5134abe4f347ea088",
        private_key: "23ab7f7204c6164641c448b7e1d3568fa3750fad4fb850d92ac9b5d8bab78509",
        signature: ("3dbbd6a832d79d5471705198c1b5de49ab2182c04bd31b1b4537d9c04372a065", 2),
        signature_len: 759,
        chain: ("c6884e249fc0241347238ae175d34289e7418dcf43cc5904920cd9a175e78e80", 139),
    },
    CheckValues {
        name: "BLISS-B-IV",
        public_key: "629b68494667417d84a5804780d026f7fc1c1fe8f1549df08a9b714508d943c0",
        private_key: "c4268171614d71a6a1102827f07706c4957cc662680d82c5038dfdda7adce3f3",
        signature: ("0c725ef1823a58c8b891f14b9c5ba57c7f6a80c80eece663cb16cc2ee7e7ca5b", 2),
        signature_len: 821,
        chain: ("22d70f31ac1ab646f46f087e047e5a882657e3301a2bce1884b58f0707f2efa7", 180),
    },
];
