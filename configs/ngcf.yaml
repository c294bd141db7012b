model: {encoder: NGCF}
