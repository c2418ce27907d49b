//! The numbers of the fields that we read, by table. A union takes two: its tag, then its value.

pub mod model {
    pub const VERSION: usize = 0;
    pub const OP_CODES: usize = 1;
    pub const SUBGRAPHS: usize = 2;
    pub const DESCRIPTION: usize = 3;
    pub const BUFFERS: usize = 4;
    pub const METADATA: usize = 6;
    pub const SIGNATURES: usize = 7;
    pub const EXTERNAL_BUFFERS: usize = 9;
}

pub mod op_code {
    pub const SMALL_CODE: usize = 0;
    pub const CUSTOM_NAME: usize = 1;
    pub const VERSION: usize = 2;
    pub const CODE: usize = 3;
}

pub mod subgraph {
    pub const TENSORS: usize = 0;
    pub const INPUTS: usize = 1;
    pub const OUTPUTS: usize = 2;
    pub const NODES: usize = 3;
    pub const NAME: usize = 4;
}

pub mod tensor {
    pub const SHAPE: usize = 0;
    pub const TYPE: usize = 1;
    pub const BUFFER: usize = 2;
    pub const NAME: usize = 3;
    pub const QUANTIZATION: usize = 4;
    pub const IS_VARIABLE: usize = 5;
    pub const SPARSITY: usize = 6;
    pub const SHAPE_SIGNATURE: usize = 7;
    pub const HAS_RANK: usize = 8;
    pub const EXTERNAL_BUFFER: usize = 10;
}

pub mod quantization {
    pub const SCALES: usize = 2;
    pub const ZERO_POINTS: usize = 3;
    pub const DETAILS_TAG: usize = 4;
    pub const DETAILS: usize = 5;
    pub const AXIS: usize = 6;
}

pub mod blockwise {
    pub const SCALES: usize = 0;
    pub const ZERO_POINTS: usize = 1;
    pub const BLOCK_SIZE: usize = 2;
}

pub mod scatter {
    pub const WINDOW_AXES: usize = 1;
    pub const INSERTED_AXES: usize = 2;
    pub const SCATTERED_AXES: usize = 3;
    pub const INDEX_AXIS: usize = 4;
    pub const BODY: usize = 6;
}

pub mod multi_axis {
    pub const BLOCK_SIZE: usize = 2;
}

pub mod sparsity {
    pub const TRAVERSAL_ORDER: usize = 0;
    pub const BLOCK_MAP: usize = 1;
    pub const LEVELS: usize = 2;
}

pub mod sparse_level {
    pub const FORMAT: usize = 0;
    pub const DENSE_SIZE: usize = 1;
    pub const SEGMENTS_TAG: usize = 2;
    pub const INDICES_TAG: usize = 4;
}

pub mod node {
    pub const OP_CODE: usize = 0;
    pub const INPUTS: usize = 1;
    pub const OUTPUTS: usize = 2;
    pub const OPTIONS_TAG: usize = 3;
    pub const OPTIONS: usize = 4;
    pub const CUSTOM_OPTIONS: usize = 5;
    pub const INTERMEDIATES: usize = 8;
    pub const LARGE_OPTIONS_OFFSET: usize = 9;
    pub const LARGE_OPTIONS_SIZE: usize = 10;
    pub const MORE_OPTIONS_TAG: usize = 11;
    pub const MORE_OPTIONS: usize = 12;
    pub const DEBUG_METADATA: usize = 13;
}

pub mod options {
    pub const COMPOSITE_NAME: usize = 0;
    pub const COMPOSITE_BODY: usize = 1;
    pub const COMPOSITE_ATTRIBUTES: usize = 2;
    pub const MATMUL_TRANSPOSES_LEFT: usize = 0;
    pub const POOL_WIDTH: usize = 3;
    pub const POOL_HEIGHT: usize = 4;
}

pub mod buffer {
    pub const DATA: usize = 0;
    pub const OFFSET: usize = 1;
    pub const SIZE: usize = 2;
}

pub mod external_buffer {
    pub const ID: usize = 0;
    pub const GROUP: usize = 1;
    pub const OFFSET: usize = 2;
    pub const LENGTH: usize = 3;
}

pub mod metadata {
    pub const NAME: usize = 0;
    pub const BUFFER: usize = 1;
}

pub mod signature {
    pub const INPUTS: usize = 0;
    pub const OUTPUTS: usize = 1;
    pub const NAME: usize = 2;
    pub const SUBGRAPH: usize = 4;
}

pub mod port {
    pub const NAME: usize = 0;
    pub const TENSOR: usize = 1;
}
