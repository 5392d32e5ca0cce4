package frame

// RecorderGaveUp opens the message of the warning that a recording has where its
// recorder crashed too often to be started again.
const RecorderGaveUp = "recording stopped before the job did"
