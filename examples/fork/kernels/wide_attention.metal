// Stands for a kernel of your own. The manifest cites the line below.
instantiate_decode_attention(bfloat, /*head_dim=*/160)
