use whorls_nn::candle::{DType, Tensor};
use whorls_nn::ops::scale_rows;
use whorls_nn::{NnError, Precision, download};

use crate::compare::Gpu;
use crate::support::random;

#[test]
fn a_full_gpu_is_named_in_one_line() {
    let gpu = Gpu::new(Precision::F32);
    let error = Tensor::zeros(1 << 40, DType::F32, gpu.backend.device()).unwrap_err();
    assert_eq!(
        NnError::from(error).to_string(),
        "the GPU is out of memory; use a smaller batch or grid, or free the GPU"
    );
}

#[test]
fn tensors_of_two_backends_do_not_mix() {
    let gpu = Gpu::new(Precision::F32);
    let message = scale_rows(&gpu.random(&[2, 3], 0), &random(&[2], 1))
        .unwrap_err()
        .to_string();
    assert!(message.contains("different backends"), "{message}");
}

#[test]
fn arrays_of_any_size_and_order_come_back_unchanged() {
    let gpu = Gpu::new(Precision::F32);
    for shape in [[3, 5], [301, 257]] {
        let array = download(&random(&shape, 0)).unwrap().reversed_axes();
        assert_eq!(
            download(&gpu.backend.upload(array.view()).unwrap()).unwrap(),
            array
        );
    }
}
