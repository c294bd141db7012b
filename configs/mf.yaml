model: {encoder: MF}
