//! Decoders of Blosc and Zstandard for `zarrs`, whose own need compilers of C and C++.
//!
//! HDF5 stores the same frames, so its filters decode them.

use std::any::Any;
use std::borrow::Cow;
use std::sync::{Arc, Once};

use rust_hdf5::format::messages::filter::reverse_filters_masked_bounded;
use rust_hdf5::{Filter, FilterPipeline};
use zarrs::array::codec::api::{
    CodecRuntimePluginV2, CodecRuntimePluginV3, PartialDecoderCapability, PartialEncoderCapability,
    register_codec_v2, register_codec_v3,
};
use zarrs::array::{
    ArrayBytesRaw, BytesRepresentation, BytesToBytesCodecTraits, Codec, CodecError,
    CodecMetadataOptions, CodecOptions, CodecTraits, RecommendedConcurrency,
};
use zarrs::metadata::Configuration;
use zarrs::plugin::{ExtensionName, ZarrVersion};

use crate::formats::MAX_CHUNK_BYTES;

/// A codec that only decodes.
#[derive(Debug, Clone, Copy)]
struct Decoder {
    name: &'static str,
    /// The number under which HDF5 knows it.
    filter: u16,
}

const DECODERS: [Decoder; 3] = [
    Decoder {
        name: "blosc",
        filter: 32001,
    },
    Decoder {
        name: "zstd",
        filter: 32015,
    },
    Decoder {
        name: "bz2",
        filter: 307,
    },
];

/// Makes the decoders known to `zarrs`.
pub(super) fn register() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for decoder in DECODERS {
            let is_named = move |name: &str| name.trim_start_matches("numcodecs.") == decoder.name;
            let codec = move || Ok(Codec::BytesToBytes(Arc::new(decoder)));
            register_codec_v2(CodecRuntimePluginV2::new(is_named, move |_| codec()));
            register_codec_v3(CodecRuntimePluginV3::new(is_named, move |_| codec()));
        }
    });
}

impl ExtensionName for Decoder {
    fn name(&self, _: ZarrVersion) -> Option<Cow<'static, str>> {
        Some(self.name.into())
    }
}

impl CodecTraits for Decoder {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn configuration(&self, _: ZarrVersion, _: &CodecMetadataOptions) -> Option<Configuration> {
        None
    }

    fn partial_decoder_capability(&self) -> PartialDecoderCapability {
        PartialDecoderCapability {
            partial_read: false,
            partial_decode: false,
        }
    }

    fn partial_encoder_capability(&self) -> PartialEncoderCapability {
        PartialEncoderCapability {
            partial_encode: false,
        }
    }
}

impl BytesToBytesCodecTraits for Decoder {
    fn into_dyn(self: Arc<Self>) -> Arc<dyn BytesToBytesCodecTraits> {
        self
    }

    fn recommended_concurrency(
        &self,
        _: &BytesRepresentation,
    ) -> Result<RecommendedConcurrency, CodecError> {
        Ok(RecommendedConcurrency::new_maximum(1))
    }

    fn encoded_representation(&self, _: &BytesRepresentation) -> BytesRepresentation {
        BytesRepresentation::UnboundedSize
    }

    fn encode<'a>(
        &self,
        _: ArrayBytesRaw<'a>,
        _: &CodecOptions,
    ) -> Result<ArrayBytesRaw<'a>, CodecError> {
        Err(CodecError::Other(format!("{} is only read", self.name)))
    }

    fn decode<'a>(
        &self,
        encoded: ArrayBytesRaw<'a>,
        decoded: &BytesRepresentation,
        _: &CodecOptions,
    ) -> Result<ArrayBytesRaw<'a>, CodecError> {
        let filter = Filter {
            id: self.filter,
            flags: 0,
            cd_values: Vec::new(),
            name: None,
        };
        let pipeline = FilterPipeline {
            filters: vec![filter],
        };
        let limit = decoded
            .size()
            .unwrap_or(u64::MAX)
            .min(MAX_CHUNK_BYTES as u64);
        reverse_filters_masked_bounded(&pipeline, &encoded, 0, limit as usize)
            .map(Cow::Owned)
            .map_err(|error| CodecError::Other(error.to_string()))
    }
}
