//! The numbers of the fields that we read, by message.

pub mod model {
    pub const IR_VERSION: u64 = 1;
    pub const PRODUCER_NAME: u64 = 2;
    pub const PRODUCER_VERSION: u64 = 3;
    pub const GRAPH: u64 = 7;
    pub const OPSET: u64 = 8;
    pub const METADATA: u64 = 14;
    pub const FUNCTION: u64 = 25;
}

pub mod opset {
    pub const DOMAIN: u64 = 1;
    pub const VERSION: u64 = 2;
}

/// An entry of the metadata, or of a tensor's external data.
pub mod entry {
    pub const KEY: u64 = 1;
    pub const VALUE: u64 = 2;
}

pub mod graph {
    pub const NODE: u64 = 1;
    pub const NAME: u64 = 2;
    pub const INITIALIZER: u64 = 5;
    pub const INPUT: u64 = 11;
    pub const OUTPUT: u64 = 12;
    pub const VALUE_INFO: u64 = 13;
    pub const SPARSE_INITIALIZER: u64 = 15;
}

pub mod function {
    pub const NAME: u64 = 1;
    pub const INPUT: u64 = 4;
    pub const OUTPUT: u64 = 5;
    pub const NODE: u64 = 7;
    pub const DOMAIN: u64 = 10;
    pub const DEFAULT_ATTRIBUTE: u64 = 11;
    pub const VALUE_INFO: u64 = 12;
}

pub mod node {
    pub const INPUT: u64 = 1;
    pub const OUTPUT: u64 = 2;
    pub const OP: u64 = 4;
    pub const ATTRIBUTE: u64 = 5;
    pub const DOMAIN: u64 = 7;
}

pub mod attribute {
    pub const NAME: u64 = 1;
    pub const INTEGER: u64 = 3;
    pub const TENSOR: u64 = 5;
    pub const GRAPH: u64 = 6;
    pub const INTEGERS: u64 = 8;
    pub const TENSORS: u64 = 10;
    pub const GRAPHS: u64 = 11;
    pub const SPARSE_TENSOR: u64 = 22;
    pub const SPARSE_TENSORS: u64 = 23;
}

pub mod tensor {
    pub const DIMS: u64 = 1;
    pub const DATA_TYPE: u64 = 2;
    pub const NAME: u64 = 8;
    pub const RAW_DATA: u64 = 9;
    pub const EXTERNAL_DATA: u64 = 13;
    pub const DATA_LOCATION: u64 = 14;
}

pub mod sparse_tensor {
    pub const VALUES: u64 = 1;
    pub const INDICES: u64 = 2;
    pub const DIMS: u64 = 3;
}

pub mod value_info {
    pub const NAME: u64 = 1;
    pub const TYPE: u64 = 2;
}

pub mod value_type {
    pub const TENSOR: u64 = 1;
    pub const SEQUENCE: u64 = 4;
    pub const MAP: u64 = 5;
    pub const OPTIONAL: u64 = 9;
}

pub mod tensor_type {
    pub const ELEMENT: u64 = 1;
    pub const SHAPE: u64 = 2;
}

pub mod dimension {
    pub const SIZE: u64 = 1;
    pub const SYMBOL: u64 = 2;
}
